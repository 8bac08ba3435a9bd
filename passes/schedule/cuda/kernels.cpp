#include "passes/schedule/cuda/kernels.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "analysis/bounds/symbolic.h"
#include "analysis/estimate/prices.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/band.h"
#include "passes/loops/marks.h"
#include "passes/loops/strips.h"
#include "passes/loops/trees.h"
#include "passes/schedule/cuda/batches.h"
#include "passes/schedule/cuda/collisions.h"
#include "passes/schedule/cuda/columns.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/schedule/cuda/rows.h"
#include "passes/schedule/cuda/slices.h"
#include "passes/schedule/cuda/staging.h"
#include "passes/schedule/cuda/team.h"
#include "passes/tuning.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

constexpr std::int64_t kUsualSharedBytes = GpuLimits::kSharedWithoutOptIn - kMostScratchBytes;

bool has_long_loop(const Body& body) {
  return any_node(body, [](const Node& node) {
    return node.as<While>() != nullptr ||
           (node.as<Loop>() != nullptr &&
            most_trips(*node.as<Loop>()).value_or(INT64_MAX) >= 2 * tuning::kShortestSweep);
  });
}

BlockDemand estimated_demand(const KernelWork& stage) {
  std::int64_t private_bytes = 0;
  std::int64_t shared_bytes = 0;
  for_each_local(stage.band.body, [&](const ContainerPtr& local) {
    (is_small(*local) ? private_bytes : shared_bytes) += constant_bytes(*local).value_or(0);
  });
  const auto registers = std::min<std::int64_t>(tuning::kBaseRegisters + private_bytes / tuning::kBytesPerLiveRegister,
                                                GpuLimits::kRegistersPerThread);
  return {0, static_cast<int>(registers), stage.worker == Worker::Team ? std::min(shared_bytes, kUsualSharedBytes) : 0};
}

// The first candidate that keeps about as many threads resident as any.
int threads_by_occupancy(const ScheduleContext& context, const KernelWork& stage, std::array<int, 2> candidates) {
  BlockDemand demand = estimated_demand(stage);
  int best = tuning::kDefaultThreads;
  double best_occupancy = 0;
  for (const int threads : candidates) {
    demand.threads = threads;
    const double reached = occupancy(gpu_limits(context.options().arch), demand);
    if (reached > best_occupancy * tuning::kWorthwhileGain)
      std::tie(best, best_occupancy) = std::pair(threads, reached);
  }
  return best;
}

int chosen_threads(ScheduleContext& context, const Origin& origin, int own) {
  return static_cast<int>(context.choose(origin, "threads", own, {32, 64, 128, 256, 512, 1024}));
}

// Whether neighbouring iterations of `loop` read the same rows, so that a block should span several.
bool shares_rows(const Body& body, const Loop& loop) {
  std::map<std::string, std::vector<Expr>> first;
  bool shares = false;
  for_all_memlets(body, [&](const Expr& memlet, Use) {
    const auto& known = first.try_emplace(memlet.name(), memlet.operands()).first->second;
    for (std::size_t d = 0; d < known.size(); ++d)
      shares |= known[d] != memlet.operand(d) && mentions(known[d], loop.index);
  });
  return shares;
}

// Strip-mines the innermost loops, one for each axis of the block.
Band on_block(ScheduleContext& context, Band band, const std::vector<std::pair<int, int>>& axes_and_widths) {
  auto loop = band.loops.rbegin();
  for (const auto& [axis, width] : axes_and_widths) {
    Loop inner = *loop;
    *loop++ = strip_mine(inner, width, context.names(), "_block");
    inner.mapping = {Mapping::Level::Block, axis, width};
    band.body = around(band.origin, inner, band.body);
  }
  return band;
}

// Keeps sums out of memory while a thread goes through a map.
Body with_accumulators(ScheduleContext& context, const Body& body, const std::set<std::string>& own) {
  Body result{.locals = body.locals};
  for (const NodePtr& node : body.nodes) {
    if (!is_worth_sharing(*node)) {
      result.nodes.push_back(node);
      continue;
    }
    Band band = band_of(node);
    const std::vector<Accumulator> accumulators = redirect_to_scalars(context, band, own);
    append(result, declare(band.origin, accumulators));
    append(result, accumulators.empty() ? Body{.nodes = {node}} : band.nest());
    append(result, commit(band, accumulators));
  }
  return result;
}

// Long threads come in small blocks, which spread evenly over the multiprocessors.
int threads_for_points(ScheduleContext& context, const KernelWork& stage, bool is_long) {
  int threads = is_long ? threads_by_occupancy(context, stage, tuning::kBlocksOfLongThreads) : tuning::kDefaultThreads;
  const double points = likely_points(context, stage.band.loops);
  while (is_long && threads > GpuLimits::kWarpSize && points < static_cast<double>(threads * tuning::kFewestBlocks))
    threads /= 2;
  return chosen_threads(context, stage.band.origin, threads);
}

std::int64_t rows_per_thread(ScheduleContext& context, const Band& band) {
  // A warp that spans several short rows needs them side by side.
  if (!context.is_tuning() || !can_share_rows(band, 2) ||
      context.estimate().trips(band.loops.back()) < GpuLimits::kWarpSize)
    return 1;
  const std::int64_t trips = context.estimate().trips(band.loops[band.loops.size() - 2]);
  // Rows that wait for each other's loads only share their index arithmetic. That counts if the elements are small, or
  // the body is short.
  bool has_doubles = false;
  for_all_memlets(band.body, [&](const Expr& memlet, Use) {
    has_doubles |= !memlet.operands().empty() && size_of(memlet.type()) == 8;
  });
  std::int64_t rows = tuning::kRowsPerThread;
  if (has_doubles && holds_loads_back(band.body)) rows = code_size(band.body) <= tuning::kLargestRepeatedBody ? 2 : 1;
  while (rows > 1 && (!can_share_rows(band, rows) || trips < 4 * rows ||
                      context.estimate().points(band.loops) < static_cast<double>(rows) * tuning::kAmpleThreads)) {
    rows /= 2;
  }
  return context.choose(band.origin, "rows", rows, {1, 2, 4, 8});
}

Band thread_per_point(ScheduleContext& context, const KernelWork& stage, bool is_packed) {
  Band band = stage.band;
  std::set<std::string> own;
  for (const ContainerPtr& local : band.body.locals) own.insert(local->name);
  band.body = serialized(with_accumulators(context, band.body, own), stage.atomic);
  if (band.loops.empty())
    return {band.origin, {}, for_first_thread(context, band.origin, tuning::kDefaultThreads, band.body)};

  const std::size_t rank = band.loops.size();
  if (const auto& chosen = context.options().block_shape) {
    std::vector<std::pair<int, int>> axes;
    for (int axis = 0; axis < 3; ++axis) {
      if (std::cmp_less(axis, rank)) axes.emplace_back(axis, 1);
      axes.back().second *= chosen->at(axis);
    }
    return on_block(context, band, axes);
  }
  const bool is_long = has_long_loop(band.body);
  if (stage.atomic.empty() && context.is_tuning()) {
    if (auto tiled = with_sweeps_in_tiles(context, band)) return *tiled;
  }
  const int threads = threads_for_points(context, stage, is_long && !is_packed);
  const bool is_stencil = rank > 1 && context.estimate().trips(band.loops[rank - 1]) >= 2 * tuning::kStencilWidth &&
                          shares_rows(band.body, band.loops[rank - 2]);
  const std::int64_t rows = rows_per_thread(context, band);
  if (rows > 1) band = with_rows_per_thread(context, band, rows);
  if (context.is_tuning()) band = with_aligned_rows(context, band, rank > 1 && !is_stencil);
  if (!is_stencil) return on_block(context, flattened(band, context.names()), {{0, threads}});
  const int width = std::min<int>(tuning::kStencilWidth * (rows > 1 ? 2 : 1), threads);
  return on_block(context, band, {{0, width}, {1, threads / width}});
}

struct Rows {
  double longest = 1;      ///< The most iterations that a team shares at a time.
  bool are_ragged = true;  ///< Their number depends on data.
};

Rows rows_of(const ScheduleContext& context, const Body& body) {
  Rows rows;
  for_each_node(body, [&](const Node& node) {
    if (!is_worth_sharing(node)) return;
    double points = 1;
    for (const Loop* loop : perfect_nest(*node.as<Loop>(), is_map)) points *= context.estimate().trips(*loop);
    rows.longest = std::max(rows.longest, points);
    rows.are_ragged &= reads_device(node.as<Loop>()->end) && points <= Estimate::kRaggedTrips;
  });
  return rows;
}

int power_of_two_near(double wanted, int least, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp<double>(wanted, least, most))));
}

// Several rows to a block, with at most a warp for each. Such teams have no memory of their own.
std::optional<Band> warp_per_row(ScheduleContext& context, const KernelWork& stage, const Rows& rows) {
  const bool has_many = context.estimate().points(stage.band.loops) >= tuning::kManyRows;
  if (stage.band.loops.empty() ||
      !(rows.are_ragged || rows.longest <= (has_many ? tuning::kMediumRow : tuning::kShortRow)))
    return {};
  const int own = rows.are_ragged ? tuning::kRaggedTeam
                                  : power_of_two_near(rows.longest / 2, tuning::kRaggedTeam, GpuLimits::kWarpSize);
  const auto width = static_cast<int>(context.choose(stage.band.origin, "row_threads", own, {0, 8, 16, 32}));
  if (width == 0) return std::nullopt;
  Band band = stage.band;
  band.body = for_team(context, band.body, {{width, 1, 1}, kUsualSharedBytes}, stage.atomic);
  bool has_memory = false;
  for_each_team_local(band.body, [&](const ContainerPtr& local) { has_memory |= local->space != Space::Private; });
  if (has_memory) return std::nullopt;
  return on_block(context, flattened(band, context.names()), {{1, tuning::kDefaultThreads / width}});
}

Band team_per_point(ScheduleContext& context, const KernelWork& stage, bool is_packed) {
  const Rows rows = rows_of(context, stage.band.body);
  const auto& chosen = context.options().block_shape;
  int threads = tuning::kDefaultThreads;
  if (any_node(stage.band.body, is_tree)) {
    threads = kTreeRun;
  } else if (chosen) {
    threads = static_cast<int>(round_up(thread_count(*chosen), GpuLimits::kWarpSize));
  } else if (auto band = warp_per_row(context, stage, rows)) {
    return *band;
  } else if (!is_packed && !stage.band.loops.empty()) {
    const bool is_sparse =
        rows.longest >= tuning::kLongRow && context.estimate().points(stage.band.loops) <= tuning::kFewLongRows;
    threads = is_sparse ? threads_by_occupancy(context, stage, tuning::kBlocksOfFewTeams)
                        : threads_by_occupancy(context, stage, tuning::kBlocksOfManyTeams);
    threads =
        chosen_threads(context, stage.band.origin, power_of_two_near(rows.longest, GpuLimits::kWarpSize, threads));
  }
  Band band = stage.band;
  band.body = for_team(context, band.body, {{threads, 1, 1}, kUsualSharedBytes}, stage.atomic);
  return band;
}

// The block that the block maps ask for, unless some are not perfectly nested on distinct axes.
std::optional<BlockShape> written_shape(const Body& body, BlockShape shape) {
  for (const NodePtr& node : body.nodes) {
    if (is_grid_map(*node)) return std::nullopt;
    if (!is_block_map(*node)) {
      for (const Body* inner : bodies_of(*node)) {
        const auto widened = written_shape(*inner, shape);
        if (!widened) return std::nullopt;
        shape = *widened;
      }
      continue;
    }
    const Band band = band_of(node);
    if (any_node(band.body, is_scheduled)) return std::nullopt;
    for (const Loop& loop : band.loops) {
      const int axis = loop.mapping.axis;
      if (std::ranges::count(band.loops, axis, [](const Loop& l) { return l.mapping.axis; }) > 1) return std::nullopt;
      const std::int64_t usual = band.loops.size() == 1 ? tuning::kDefaultThreads : tuning::kUsualBlockShape.at(axis);
      const std::int64_t trips = most_trips(loop).value_or(INT64_MAX);
      const auto fitted = static_cast<int>(trips <= GpuLimits::kBlock.at(axis) ? trips : usual);
      shape.at(axis) = std::max(shape.at(axis), loop.mapping.width > 0 ? loop.mapping.width : fitted);
    }
  }
  return shape;
}

}  // namespace

Body kernel_of(ScheduleContext& context, const KernelWork& stage, bool is_packed) {
  std::optional<KernelWork> staged;
  if (context.is_tuning() && !stage.band.loops.empty() && context.choose(stage.band.origin, "staging", true)) {
    for (const auto attempt : {with_shared_bins, with_transposed_tiles, with_wide_accesses}) {
      if (!staged) staged = attempt(context, stage);
    }
  }
  const KernelWork& chosen = staged ? *staged : stage;
  const auto lay_out = chosen.worker == Worker::Team ? team_per_point : thread_per_point;
  Band grid = lay_out(context, chosen, is_packed);
  if (context.is_tuning()) grid.body = with_loads_in_batches(context, grid);
  return with_storage(context, std::move(grid));
}

std::optional<Body> kernel_as_written(ScheduleContext& context, const NodePtr& nest) {
  Band grid = is_grid_map(*nest) ? band_of(nest) : Band{nest->origin, {}, {.nodes = {nest}}};
  const auto shape = is_grid_map(*nest) || is_block_map(*nest) ? written_shape(grid.body, {1, 1, 1}) : std::nullopt;
  if (!shape || !fits_device(*shape)) return std::nullopt;
  const std::set<std::string> atomic = names_of(collisions_of(context, grid));
  for (auto loop = grid.loops.rbegin(); loop != grid.loops.rend(); ++loop) {
    const int width = std::exchange(loop->mapping.width, 0);
    if (width == 0) continue;
    Loop workers = map_over(context.fresh("block"), minimum(trip_count(*loop), Expr::integer(width)));
    workers.mapping = std::exchange(loop->mapping, {});
    grid.body = dealt({grid.origin, {*loop}, grid.body}, index_of(workers), Expr::integer(width), context.names());
    *loop = workers;
  }
  const std::int64_t shared = gpu_limits(context.options().arch).shared_per_block() - kMostScratchBytes;
  grid.body = for_team(context, grid.body, {*shape, shared, true}, atomic);
  return with_storage(context, grid);
}

}  // namespace sdfuse::core::cuda
