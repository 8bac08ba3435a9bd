#include "passes/schedule/cuda/slices.h"

#include <algorithm>

#include "analysis/bounds/symbolic.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/band.h"
#include "passes/loops/strips.h"
#include "passes/schedule/cuda/kernel.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/tuning.h"

namespace sdfuse::core::cuda {
namespace {

constexpr std::int64_t kFreeBytesPerWorker = tuning::kMostSliceBytes / tuning::kResidentThreads;

Body with_thread_spaces(const Body& body) {
  std::vector<ContainerPtr> locals;
  for_each_node(body, [&](const Node& node) {
    if (!is_block_map(node) || any_node(node.as<Loop>()->body, is_block_map)) return;
    for_each_local(node.as<Loop>()->body, [&](const ContainerPtr& local) { locals.push_back(local); });
  });
  const auto bytes = [](const ContainerPtr& local) { return constant_bytes(*local).value_or(INT32_MAX); };
  std::ranges::stable_sort(locals, {}, bytes);
  Containers placed;
  std::int64_t stack = 0;
  for (const ContainerPtr& local : locals) {
    // Small arrays mostly end up in registers.
    if (!is_small(*local)) stack += bytes(local);
    placed[local->name] = in_space(*local, stack <= tuning::kMostThreadStackBytes ? Space::Private : Space::Global);
  }
  return replace_containers(body, placed);
}

/// Moves Global transients out of a kernel, adding a dimension for the worker.
class Slicer {
 public:
  Slicer(const BlockShape& shape, Expr threads, Expr block, Expr blocks)
      : shape_(shape), threads_(std::move(threads)), block_(std::move(block)), blocks_(std::move(blocks)) {}

  // `thread` is absent outside block maps.
  Body slice(const Body& original, const Expr& thread) {
    Body body = original;
    std::erase_if(body.locals, [](const ContainerPtr& local) { return local->space == Space::Global; });
    for (NodePtr& node : body.nodes) {
      const Expr inner = is_block_map(*node) ? thread_in(*node->as<Loop>(), thread) : thread;
      node = map_bodies(node, [&](const Body& child) { return slice(child, inner); });
    }
    for (const ContainerPtr& local : original.locals) {
      if (local->space == Space::Global) body = redirect(body, *local, thread);
    }
    return body;
  }

  std::vector<ContainerPtr> slices() && { return std::move(slices_); }

 private:
  Expr thread_in(const Loop& map, const Expr& outer) const {
    const int width = map.mapping.width;
    const Expr lane =
        most_trips(map).value_or(INT64_MAX) <= width ? position_in(map) : floor_mod(position_in(map), width);
    std::int64_t stride = 1;
    for (int axis = 0; axis < map.mapping.axis; ++axis) stride *= shape_.at(axis);
    return outer ? outer + lane * stride : lane * stride;
  }

  Body redirect(const Body& body, const Container& local, const Expr& thread) {
    const auto extended = [&](std::vector<Expr> parts, const Expr& per_block, const Expr& within) {
      parts.insert(thread ? parts.end() : parts.begin(), thread ? per_block * threads_ + within : per_block);
      return parts;
    };
    Container slices = local;
    slices.shape = extended(local.shape, blocks_, Expr::integer(0));
    slices_.push_back(make_container(std::move(slices)));
    return rewrite_memlets(body, [&](const Expr& memlet) {
      return memlet.name() == local.name ? Expr::load(slices_.back(), extended(memlet.operands(), block_, thread))
                                         : memlet;
    });
  }

  BlockShape shape_;
  Expr threads_;  ///< Those of a block that have a slice.
  Expr block_;
  Expr blocks_;
  std::vector<ContainerPtr> slices_;
};

// Any positive number is valid, since blocks take turns. Where the grid's size is not in terms of symbols, the extents
// that its indices run along stand in for it.
Expr worker_blocks(const ScheduleContext& context, const Band& grid, const Expr& room, int workers_per_block) {
  Expr wanted = Expr::integer(1);
  for (std::size_t d = 0; d < grid.loops.size(); ++d) {
    const Loop& loop = grid.loops[d];
    Expr count =
        context.is_size(trip_count(loop)) ? point_count({loop}) : likely_count(context, *grid.node(d)->as<Loop>());
    if (!count) {
      count = Expr::integer(1);
      for (const auto& [name, container] : Effects::of_scope(grid.body).used()) {
        for (const Expr& extent : container->shape) count = maximum(count, extent);
      }
      count = ceil_div(count, workers_per_block);
    }
    wanted = wanted * count;
  }
  const Expr most =
      Expr::integer(workers_per_block == 1 ? tuning::kResidentBlocks : tuning::kResidentThreads / workers_per_block);
  return minimum(minimum(wanted, most), maximum(floor_div(room, workers_per_block), Expr::integer(1)));
}

// Where a block is one row of threads with a point each, only as many take part as have a point and can have a slice,
// in several rounds. Returns their number.
Expr thin_out(ScheduleContext& context, Band& grid, const Expr& room) {
  Expr all = Expr::integer(thread_count(block_shape_of(grid.body)));
  if (!context.options().optimize || grid.body.nodes.size() != 1 || !is_block_map(*grid.body.nodes[0])) return all;
  Loop row = *grid.body.nodes[0]->as<Loop>();
  if (any_node(row.body, is_block_map) || any_node(row.body, is_tree) || row.mapping.axis != 0 ||
      most_trips(row).value_or(INT64_MAX) > row.mapping.width) {
    return all;
  }
  Expr threads = minimum(room, all);
  for (const Expr& end : flatten(Op::Min, row.end)) {
    // Where the points end is, as a rule, how many there are.
    if (context.is_size(end) && !threads.as_int()) threads = minimum(threads, end);
  }
  threads = maximum(threads, Expr::integer(1));
  if (threads == all) return all;
  const Loop rounds = ordered(map_over(context.fresh("round"), ceil_ratio(trip_count(row), threads)));
  narrow_to_strip(row, index_of(rounds), threads, thread_count(block_shape_of(grid.body)));
  grid.body.nodes = around(grid.origin, rounds, {.nodes = {make_node(grid.origin, std::move(row))}}).nodes;
  return threads;
}

Body as_kernel(Band grid) {
  for (std::size_t d = 0; d < grid.loops.size(); ++d) {
    const auto axis = static_cast<int>(std::min<std::size_t>(grid.loops.size() - 1 - d, 2));
    if (grid.loops[d].mapping.level != Mapping::Level::Grid) grid.loops[d].mapping = {Mapping::Level::Grid, axis};
  }
  return grid.nest();
}

}  // namespace

Expr affordable_workers(const ScheduleContext& context, const Expr& bytes) {
  Expr usual = fold(Op::FloorDiv, {Expr::integer(tuning::kMostSliceBytes), bytes});
  if (!context.options().optimize) return usual;
  const Expr replaced = fold(Op::FloorDiv, {context.budget().shared_bytes(), bytes});
  return minimum(maximum(usual, minimum(replaced, Expr::integer(tuning::kDefaultThreads))),
                 context.budget().workers_for(bytes, kFreeBytesPerWorker, tuning::kSpareDeviceBytes));
}

Body with_storage(ScheduleContext& context, Band grid) {
  if (grid.loops.empty()) grid.loops = {map_over(context.fresh("block"), Expr::integer(1))};
  bool has_team_memory = false;
  for_each_team_local(grid.body, [&](const ContainerPtr& local) { has_team_memory |= local->space != Space::Private; });
  grid.body = with_thread_spaces(grid.body);
  Expr bytes;
  for_each_local(grid.body, [&](const ContainerPtr& local) {
    if (local->space != Space::Global) return;
    bytes = (bytes ? bytes : Expr::integer(0)) + element_count(*local) * size_of(local->type);
  });
  if (!bytes) return as_kernel(grid);

  const BlockShape shape = block_shape_of(grid.body);
  const Expr room = affordable_workers(context, bytes);
  const Expr blocks = worker_blocks(context, grid, room, has_team_memory ? 1 : thread_count(shape));
  const Expr threads = has_team_memory ? Expr::integer(thread_count(shape)) : thin_out(context, grid, room);
  const Loop block = map_over(context.fresh("block"), blocks);
  Slicer slicer(shape, threads, index_of(block), blocks);
  grid.body = slicer.slice(grid.body, {});
  if (has_team_memory) grid.body.nodes.push_back(make_node(grid.origin, Barrier{}));
  Body kernel = as_kernel({grid.origin, {block}, dealt(grid, index_of(block), blocks, context.names())});
  kernel.locals = std::move(slicer).slices();
  return kernel;
}

}  // namespace sdfuse::core::cuda
