#include "passes/schedule/cpu/slices.h"

#include <algorithm>
#include <map>

#include "graph/kinds.h"
#include "graph/make.h"
#include "graph/traverse.h"
#include "passes/loops/strips.h"
#include "passes/schedule/cpu/kernels.h"
#include "passes/storage/workspace.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

bool is_poolable(const ContainerPtr& local) {
  return local->space == Space::Global && local->strides.empty() && element_span(*local).as_int().has_value();
}

Body pooled(const Body& body, const std::vector<ContainerPtr>& alike, NameSupply& names) {
  Container rows{
      .name = names.fresh("slices"), .type = alike[0]->type, .shape = alike[0]->shape, .space = Space::Global};
  rows.shape.insert(rows.shape.begin(), Expr::integer(std::ssize(alike)));
  const ContainerPtr pool = make_container(std::move(rows));
  std::map<std::string, std::int64_t> numbers;
  for (const ContainerPtr& local : alike) numbers.emplace(local->name, numbers.size());
  Body result = rewrite_memlets(body, [&](const Expr& memlet) {
    const auto number = numbers.find(memlet.name());
    if (number == numbers.end()) return memlet;
    std::vector<Expr> subscripts = memlet.operands();
    subscripts.insert(subscripts.begin(), Expr::integer(number->second));
    return Expr::load(pool, std::move(subscripts));
  });
  std::erase_if(result.locals, [&](const ContainerPtr& local) { return numbers.contains(local->name); });
  result.locals.push_back(pool);
  return result;
}

}  // namespace

Body with_pooled_slices(const Body& body, NameSupply& names) {
  Body result = body;
  for (NodePtr& node : result.nodes) {
    node = map_bodies(node, [&](const Body& inner) { return with_pooled_slices(inner, names); });
  }
  // A matrix product names the dimensions of its operands by number.
  if (std::ranges::none_of(body.locals, is_poolable) || any_node(body, is_library_call)) {
    return result;
  }
  std::vector<std::vector<ContainerPtr>> groups;
  for (const ContainerPtr& local : body.locals) {
    if (!is_poolable(local)) continue;
    const auto group = std::ranges::find_if(groups, [&](const std::vector<ContainerPtr>& alike) {
      return alike[0]->type == local->type && alike[0]->shape == local->shape;
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(local);
  }
  for (const std::vector<ContainerPtr>& alike : groups) {
    if (alike.size() > 1) result = pooled(result, alike, names);
  }
  return result;
}

NodePtr in_affordable_batches(const NodePtr& kernel, ScheduleContext& context) {
  const Origin& origin = kernel->origin;
  std::vector<ContainerPtr> slices;
  for_each_local(kernel->as<Loop>()->body, [&](const ContainerPtr& local) {
    if (local->space == Space::Global) slices.push_back(local);
  });
  // Without shared transients, the slices are the program's own, for at most four lanes or within the allowance.
  if (!context.options().optimize || context.budget().shared_bytes().as_int() == 0) return kernel;
  const Expr bytes = bytes_of_arrays(slices);
  if (bytes.as_int().value_or(tuning::kFreeSliceBytes + 1) <= tuning::kFreeSliceBytes) return kernel;
  Expr room = context.budget().workers_for(bytes, tuning::kFreeSliceBytes, tuning::kSpareSliceBytes);
  if (room.as_int().value_or(0) >= tuning::kSpareSliceBytes) return kernel;

  const std::vector<const Loop*> grid = perfect_nest(*kernel->as<Loop>(), is_grid_map);
  Body body = grid.back()->body;
  std::vector<std::pair<std::string, Expr>> batches;
  const Expr one = Expr::integer(1);
  for (std::size_t d = grid.size(); d-- > 0;) {
    Loop loop = *grid[d];
    const Expr trips = trip_count(loop);
    const Expr wanted = context.is_size(trips) ? maximum(trips, one)
                        : d > 0                ? Expr::integer(tuning::kUnknownBatch)
                                               : room;
    const Expr length = minimum(wanted, room);
    room = maximum(fold(Op::FloorDiv, {room, wanted}), one);
    batches.emplace_back(context.fresh("batch"), ceil_ratio(trips, length));
    narrow_to_strip(loop, Expr::variable(batches.back().first), length);
    body = around(origin, loop, std::move(body));
  }
  for (const auto& [index, count] : batches) body = body_of({make_for(origin, index, Expr::integer(0), count, body)});
  return body.nodes.front();
}

}  // namespace sdfuse::core::cpu
