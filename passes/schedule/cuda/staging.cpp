#include "passes/schedule/cuda/staging.h"

#include <algorithm>
#include <bit>

#include "analysis/bounds/symbolic.h"
#include "analysis/estimate/prices.h"
#include "analysis/estimate/strides.h"
#include "analysis/liveness.h"
#include "analysis/updates.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/band.h"
#include "passes/loops/marks.h"
#include "passes/loops/strips.h"
#include "passes/schedule/cuda/collisions.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/tuning.h"

namespace sdfuse::core::cuda {
namespace {

bool is_flat(const KernelWork& stage) {
  return stage.worker == Worker::Thread && !stage.band.loops.empty() && !any_node(stage.band.body, is_loop);
}

// The distinct accesses to outer containers that depend on the loop.
std::vector<Expr> accesses_along(const Body& body, const Loop& loop) {
  const Effects outside = Effects::of_scope(body);
  std::vector<Expr> memlets;
  for_all_memlets(body, [&](const Expr& memlet, Use) {
    if (outside.find(*memlet.container()) && mentions(memlet, loop.index) && std::ranges::count(memlets, memlet) == 0) {
      memlets.push_back(memlet);
    }
  });
  return memlets;
}

bool has_plain_subscripts(const Expr& memlet) { return std::ranges::none_of(memlet.operands(), reads_device); }

// Whether the thread surely uses the element, in this one way, and rows start where a wide access can.
bool can_widen(const Body& body, const Expr& memlet, const Loop& loop, std::int64_t lanes) {
  bool is_only_access = true;
  for_all_memlets(body,
                  [&](const Expr& other, Use) { is_only_access &= other.name() != memlet.name() || other == memlet; });
  const auto first = substitute(memlet.operands().back(), {{loop.index, loop.begin}}).as_int();
  return is_only_access && !memlet.container()->may_alias && memlet.container()->space == Space::Global &&
         has_plain_subscripts(memlet) && constant_stride(memlet, loop) == 1 && first.value_or(1) % lanes == 0 &&
         (is_surely_read(body, memlet) || is_surely_written(body, memlet));
}

Expr with_index(const Expr& expr, const Loop& loop, const Expr& value) {
  return substitute(expr, {{loop.index, value}});
}

std::int64_t bin_capacity(const ScheduleContext& context, const Expr& bins) {
  if (const auto count = bins.as_int()) return std::max<std::int64_t>(*count, 1);
  return static_cast<std::int64_t>(
      std::bit_ceil(static_cast<std::uint64_t>(std::clamp(context.estimate().extent(bins), 1.0, 1e9))));
}

}  // namespace

std::optional<KernelWork> with_wide_accesses(ScheduleContext& context, const KernelWork& stage) {
  if (!is_flat(stage) || !stage.atomic.empty()) return std::nullopt;
  const Origin& origin = stage.band.origin;
  const Body body = serialized(stage.band.body);
  Loop points = stage.band.loops.back();
  const std::vector<Expr> memlets = accesses_along(body, points);
  int widest = 1;
  for (const Expr& memlet : memlets) widest = std::max(widest, size_of(memlet.type()));
  const std::int64_t lanes = std::min(GpuLimits::kWidestAccess / widest, tuning::kMostWideLanes);
  if (memlets.empty() || memlets.size() > tuning::kMostWideArrays || points.step != 1 ||
      code_size(body) > tuning::kMostWideOperations ||
      most_trips(points).value_or(INT64_MAX) < tuning::kFewestWidePoints ||
      !std::ranges::all_of(memlets, [&](const Expr& memlet) { return can_widen(body, memlet, points, lanes); })) {
    return std::nullopt;
  }

  // Rows that start anywhere would be moved element by element, with gaps between neighbouring threads.
  const auto has_odd_rows = [&](const Expr& memlet) {
    const auto is_odd = [&](const Expr& stride) {
      return stride.as_int() != 1 && context.hinted(stride).value_or(0) % lanes != 0;
    };
    return std::ranges::any_of(strides_of(*memlet.container()), is_odd);
  };
  if (std::ranges::any_of(memlets, has_odd_rows)) return std::nullopt;
  KernelWork wide{{origin, stage.band.loops}};
  const Expr end = points.end;
  wide.band.loops.back() = strip_mine(points, lanes, context.names(), "_first");
  const Loop lane = map_over(context.fresh("lane"), Expr::integer(lanes));
  const Effects used = Effects::of_scope(body);
  Body compute = body;
  Body stores;
  for (const Expr& memlet : memlets) {
    const ContainerPtr held = context.transient(stem_of(memlet.name()) + "_lanes", memlet.type(), {lane.end});
    wide.band.body.locals.push_back(held);
    compute =
        rewrite_memlets(compute, [&](const Expr& m) { return m == memlet ? Expr::load(held, {index_of(lane)}) : m; });
    const auto copy = [&](bool is_load) {
      const Loop each = map_over(context.fresh("lane"), minimum(lane.end, end - points.begin));
      const Expr near = Expr::load(held, {index_of(each)});
      const Expr far = with_index(memlet, points, points.begin + index_of(each));
      return around(origin, each, {.nodes = {assignment(origin, is_load ? near : far, is_load ? far : near)}});
    };
    if (used.find(memlet.name())->is_read()) append(wide.band.body, copy(true));
    if (used.changes(*memlet.container())) append(stores, copy(false));
  }
  const Expr index = points.begin + index_of(lane);
  const NodePtr guard = make_node(origin, Branch{less(index, end), substitute(compute, {{points.index, index}}), {}});
  append(wide.band.body, around(origin, lane, {.nodes = {guard}}));
  append(wide.band.body, stores);
  return wide;
}

std::optional<KernelWork> with_transposed_tiles(ScheduleContext& context, const KernelWork& stage) {
  const Band& band = stage.band;
  if (!is_flat(stage) || band.loops.size() < 2 || band.loops.back().step != 1) return std::nullopt;
  const Effects used = Effects::of_scope(band.body);
  for (std::size_t d = 0; d + 1 < band.loops.size(); ++d) {
    Loop rows = band.loops[d];
    Loop columns = band.loops.back();
    std::vector<Expr> transposed = accesses_along(band.body, columns);
    std::erase_if(transposed, [&](const Expr& memlet) {
      return constant_stride(memlet, rows) != 1 ||
             constant_stride(memlet, columns).value_or(tuning::kTileSide) < tuning::kTileSide ||
             !has_plain_subscripts(memlet) || !is_surely_read(band.body, memlet) || used.changes(memlet);
    });
    if (transposed.empty() || transposed.size() > tuning::kMostTiles || rows.step != 1 ||
        std::min(context.estimate().trips(rows), context.estimate().trips(columns)) < tuning::kTileSide / 2.0) {
      continue;
    }
    KernelWork tiled{{band.origin, band.loops}, Worker::Team, stage.atomic};
    tiled.band.loops[d] = strip_mine(rows, tuning::kTileSide, context.names(), "_tile");
    tiled.band.loops.back() = strip_mine(columns, tuning::kTileSide, context.names(), "_tile");
    Band load{band.origin, {columns, rows}};
    Band compute{band.origin, {rows, columns}, band.body};
    for (const Expr& memlet : transposed) {
      // The extra column spreads the elements of a column over the banks.
      const ContainerPtr tile =
          context.transient(stem_of(memlet.name()) + "_tile", memlet.type(),
                            {Expr::integer(tuning::kTileSide), Expr::integer(tuning::kTileSide + 1)});
      const Expr element = Expr::load(tile, {position_in(columns), position_in(rows)});
      tiled.band.body.locals.push_back(tile);
      load.body.nodes.push_back(assignment(band.origin, element, memlet));
      compute.body = rewrite_memlets(compute.body, [&](const Expr& m) { return m == memlet ? element : m; });
    }
    append(tiled.band.body, with_fresh_names(load.nest(), context.names()));
    append(tiled.band.body, compute.nest());
    context.note(band.origin, "transposed reads go through tiles in shared memory");
    return tiled;
  }
  return std::nullopt;
}

std::optional<KernelWork> with_shared_bins(ScheduleContext& context, const KernelWork& stage) {
  if (!is_flat(stage) || stage.atomic.empty()) return std::nullopt;
  const Origin& origin = stage.band.origin;
  KernelWork counted{{origin}, Worker::Team, stage.atomic};
  Body count = stage.band.body;
  Body flush;
  std::int64_t bytes = 0;
  for (const Collision& collision : collisions_of(context, stage.band)) {
    const ContainerPtr& result = collision.container;
    if (!is_scattered(collision) || result->rank() != 1) continue;
    const Expr capacity = Expr::integer(bin_capacity(context, result->shape[0]));
    const ContainerPtr bins =
        context.transient(stem_of(result->name) + "_bins", result->type, {capacity}, Space::Shared);
    bytes += constant_bytes(*bins).value_or(INT32_MAX);
    if (bytes > tuning::kMostBinBytes) break;
    const Op op = collision.reductions.front().op;
    count = rewrite_tasklets(count, [&](const NodePtr& node, const Tasklet& tasklet) -> std::vector<NodePtr> {
      if (tasklet.target.name() != result->name) return {node};
      const NodePtr near = make_update(node->origin, Expr::load(bins, tasklet.target.operands()), op, tasklet.value);
      if (result->shape[0] == capacity) return {near};
      return {make_node(node->origin, Branch{less(tasklet.target.operand(0), capacity), {{}, {near}}, {{}, {node}}})};
    });
    const Loop fill = map_over(context.fresh("bin"), minimum(result->shape[0], capacity));
    const Expr empty = identity(op, result->type);
    counted.band.body.locals.push_back(bins);
    append(counted.band.body,
           around(origin, fill, {{}, {assignment(origin, Expr::load(bins, {index_of(fill)}), empty)}}));
    const Loop add = map_over(context.fresh("bin"), fill.end);
    const Expr bin = Expr::load(bins, {index_of(add)});
    const NodePtr fold = make_update(origin, Expr::load(result, {index_of(add)}), op, bin);
    append(flush, around(origin, add, guarded(origin, has_effect(op, bin), body_of({fold}))));
  }
  if (flush.nodes.empty()) return std::nullopt;
  const Chunks chunks = cut_into_chunks(stage.band.loops, Expr::integer(tuning::kHistogramBlocks),
                                        tuning::kSamplesPerBlock, GpuLimits::kWarpSize, context.names());
  counted.band.loops = chunks.outer;
  append(counted.band.body, Band{origin, chunks.inner, count}.nest());
  append(counted.band.body, flush);
  context.note(origin, "each block updates its own bins in shared memory");
  return counted;
}

}  // namespace sdfuse::core::cuda
