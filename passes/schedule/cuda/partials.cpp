#include "passes/schedule/cuda/partials.h"

#include <algorithm>

#include "analysis/bounds/symbolic.h"
#include "analysis/estimate/prices.h"
#include "analysis/updates.h"
#include "graph/make.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/band.h"
#include "passes/loops/interleave.h"
#include "passes/loops/strips.h"
#include "passes/loops/trees.h"
#include "passes/schedule/cuda/kernel.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

const tuning::Appetite& appetite_of(Worker worker) {
  return worker == Worker::Team ? tuning::kTeamAppetite : tuning::kThreadAppetite;
}

Body combine(const Origin& origin, const Expr& target, Op op, bool is_certain, const Expr& partial,
             int tree_depth = 0) {
  return fold_into_target(origin, {target, partial, op, tree_depth}, is_certain ? Expr::boolean(true) : Expr());
}

/// One iteration of a band: statements, a reduction, statements.
struct Sandwich {
  Body before;
  Band reduction;
  std::vector<NodePtr> after;
  bool repeats_before = false;  ///< The reduction needs what `before` computes, so both stages run it.
};

std::optional<Sandwich> as_sandwich(const Band& band) {
  const auto& nodes = band.body.nodes;
  const auto is_long = [](const NodePtr& node) { return is_worth_sharing(*node); };
  if (std::ranges::count_if(nodes, is_long) != 1) return std::nullopt;
  const auto middle = std::ranges::find_if(nodes, is_long);
  Sandwich parts{{band.body.locals, {nodes.begin(), middle}}, band_of(*middle), {middle + 1, nodes.end()}};
  const Expr points = point_count(parts.reduction.loops);
  if (reads_device(points) || std::ranges::any_of(parts.reduction.loops, [&](const Loop& inner) {
        return std::ranges::any_of(band.loops, [&](const Loop& outer) {
          return mentions(inner.begin, outer.index) || mentions(inner.end, outer.index) || reads_device(inner.begin);
        });
      })) {
    return std::nullopt;
  }
  return parts;
}

// The reduction, less its accumulators, will run before or beside the statements that precede it.
bool can_run_first(Sandwich& parts) {
  const Effects reduction = Effects::of_scope(parts.reduction.nest());
  const Effects before(parts.before);
  if (std::ranges::any_of(parts.before.locals, [&](const ContainerPtr& local) { return reduction.changes(*local); })) {
    return false;
  }
  parts.repeats_before = conflict(before, reduction);
  return !parts.repeats_before || (Effects::of_scope(parts.before).written().empty() && !feeds(reduction, before));
}

double longest_loop(const ScheduleContext& context, const Body& body) {
  double steps = 1;
  for_each_node(body, [&](const Node& node) {
    if (const auto* loop = node.as<Loop>())
      steps = std::max(steps, static_cast<double>(context.estimate().trips(*loop)));
  });
  return steps;
}

bool is_narrow(const ScheduleContext& context, const Band& band, const Band& reduction, Worker worker) {
  if (band.loops.empty()) return !runs_at_most(*band.body.nodes.at(0), tuning::kOneBlockTasklets);
  const tuning::Appetite& appetite = appetite_of(worker);
  const double rows = context.estimate().points(band.loops);
  const double length =
      context.estimate().points(reduction.loops) * (worker == Worker::Team ? longest_loop(context, reduction.body) : 1);
  const bool outlasts_launch = length >= tuning::kFewestChunks * static_cast<double>(appetite.grain) &&
                               rows * length >= tuning::kValuesPerLaunch;
  return context.is_size(point_count(band.loops)) && rows < std::max<double>(appetite.too_few, tuning::kFewestBlocks) &&
         (length >= appetite.long_enough || (worker == Worker::Team && outlasts_launch));
}

Worker worker_for_chunks(const ScheduleContext& context, const Band& band, const Band& reduction) {
  if (prefers_inner_maps(context, reduction) && prefers_inner_maps(context, {band.origin, band.loops, reduction.body}))
    return Worker::Team;
  double outer = 0;
  double inner = 0;
  for (const Loop& loop : band.loops) outer = std::max(outer, contiguity(context, loop, reduction.nest()));
  for (const Loop& loop : reduction.loops) inner = std::max(inner, contiguity(context, loop, reduction.body));
  return band.loops.empty() || inner * context.estimate().points(reduction.loops) > outer ? Worker::Team
                                                                                          : Worker::Thread;
}

// A chunk has about the same work, whether its iterations are single values or long rows.
Chunks chunks_of(ScheduleContext& context, Band& reduction, Worker worker, const Expr& capacity) {
  const double steps = longest_loop(context, reduction.body);
  auto grain =
      std::max<std::int64_t>(static_cast<std::int64_t>(static_cast<double>(appetite_of(worker).grain) / steps), 1);
  const bool has_long_rows =
      worker == Worker::Team && steps >= tuning::kFewThreads && best_worker(context, reduction) == Worker::Team;
  if (worker == Worker::Team && !has_long_rows) {
    grain = std::max<std::int64_t>(grain, 2 * GpuLimits::kWarpSize);
    if (!any_node(reduction.body, is_worth_sharing)) reduction = flattened(reduction, context.names());
  }
  Chunks chunks =
      cut_into_chunks(reduction.loops, capacity, has_long_rows ? 1 : grain, GpuLimits::kWarpSize, context.names());
  if (has_long_rows) std::ranges::transform(chunks.inner, chunks.inner.begin(), ordered);
  return chunks;
}

// Several rows share each pass over the copies, which would otherwise take twice the traffic of the rows themselves.
Body rows_of_chunk(ScheduleContext& context, const Band& rows, Worker worker, const Loop& chunk) {
  const Loop& last = rows.loops.back();
  if (worker != Worker::Team || !context.is_tuning() || last.step != 1 || !can_interleave(rows.body, last.index) ||
      code_size(rows.body) * tuning::kRowsPerPass > tuning::kLargestUnrolledBody ||
      context.estimate().points(rows.loops) < 2 * tuning::kRowsPerPass * context.estimate().extent(chunk.end)) {
    return dealt(rows, index_of(chunk), chunk.end, context.names());
  }
  const auto [groups, rest] = unrolled_and_jammed(rows, rows.loops.size() - 1, tuning::kRowsPerPass, context.names());
  Body body = dealt(groups, index_of(chunk), chunk.end, context.names());
  append(body, dealt(rest, index_of(chunk), chunk.end, context.names()));
  return body;
}

// Leaves in `first` what each chunk computes, and returns the loop that combines the results.
Body through_partials(ScheduleContext& context, KernelWork& first, const Band& reduction, const Chunks& chunks,
                      const Expr& capacity, const std::vector<Accumulator>& accumulators) {
  const Origin& origin = reduction.origin;
  // Threads need neighbouring elements side by side; a team that combines needs its chunks so.
  const bool chunk_is_last = first.worker == Worker::Team;
  const Partials::Layout layout{context.is_size(chunks.count) ? chunks.count : capacity, chunk_is_last,
                                first.band.loops, Space::Global};
  auto& loops = first.band.loops;
  loops.insert(chunk_is_last ? loops.end() : loops.begin(), chunks.outer.begin(), chunks.outer.end());
  append(first.band.body, declare(origin, accumulators));
  append(first.band.body, Band{origin, chunks.inner, reduction.body}.nest());

  const Loop chunk = map_over(context.fresh("chunk"), chunks.count);
  Body folds;
  for (const auto& [sum, scalar, tree_depth] : accumulators) {
    const Partials partials(sum, layout, context.fresh(stem_of(sum.container->name) + "_partial"));
    first.partials.push_back(partials.array());
    first.band.body.nodes.push_back(assignment(origin, partials.at(sum.target(), chunks.number), scalar));
    const Expr partial = partials.at(sum.target(), index_of(chunk));
    append(folds, combine(origin, sum.target(), sum.op, sum.is_certain, partial, tree_depth));
  }
  return around(origin, chunk, folds);
}

/// Makes each chunk of `first` fill and update its own copy of an array, and returns the stage that combines them.
KernelWork through_copies(ScheduleContext& context, KernelWork& first, const Collision& collision,
                          const Expr& capacity) {
  const Origin& origin = first.band.origin;
  const Loop& chunk = first.band.loops.front();
  const Container& shared = *collision.container;
  const Reduction whole{collision.container, collision.reductions.front().op, std::vector<Expr>(shared.rank())};
  const Partials copies(whole, {capacity, first.worker == Worker::Thread, {}, Space::Global},
                        context.fresh(stem_of(shared.name) + "_partial"));
  first.partials.push_back(copies.array());

  const Body work = rewrite_memlets(first.band.body, [&](const Expr& memlet) {
    return memlet.name() == shared.name ? copies.at(memlet, index_of(chunk)) : memlet;
  });
  first.band.body = copies.cleared(origin, index_of(chunk), context.names());
  append(first.band.body, work);

  return stage_of(context, copies.for_each_element(origin, context.names(), [&](const Expr& element) {
    const Loop again = map_over(context.fresh("chunk"), chunk.end);
    const Expr sum = Expr::load(context.transient(stem_of(shared.name) + "_acc", shared.type));
    Body body = declare(origin, {{whole, sum}});
    append(body,
           around(origin, again, body_of({make_update(origin, sum, whole.op, copies.at(element, index_of(again)))})));
    append(body, combine(origin, element, whole.op, false, sum));
    return body;
  }));
}

}  // namespace

std::optional<std::vector<KernelWork>> split_long_reduction(ScheduleContext& context, const Band& band,
                                                            const std::set<std::string>& atomic) {
  auto parts = as_sandwich(band);
  if (!parts) return std::nullopt;
  Band& reduction = parts->reduction;
  const Worker worker = worker_for_chunks(context, band, reduction);
  if (!is_narrow(context, band, reduction, worker) || !context.choose(band.origin, "split", true)) return std::nullopt;
  KernelWork first{{band.origin, band.loops}, worker, atomic};
  for (const Collision& collision : collisions_of(context, reduction)) {
    if (collision.is_total()) continue;
    if (!is_scattered(collision) && !atomic.contains(collision.container->name)) return {};
    first.atomic.insert(collision.container->name);
  }
  const std::vector<Accumulator> accumulators = redirect_to_scalars(context, reduction);
  if (accumulators.empty() || !can_run_first(*parts)) return std::nullopt;

  order_for_coalescing(context, reduction);
  Band outer{band.origin, band.loops, reduction.body};
  order_for_coalescing(context, outer);
  first.band.loops = outer.loops;
  const tuning::Appetite& appetite = appetite_of(worker);
  const Expr capacity =
      maximum(fold(Op::FloorDiv, {Expr::integer(appetite.workers), point_count(band.loops)}), Expr::integer(1));
  const Chunks chunks = chunks_of(context, reduction, worker, capacity);
  if (parts->repeats_before) first.band.body = parts->before;
  outer.body = parts->before;
  append(outer.body, through_partials(context, first, reduction, chunks, capacity, accumulators));
  append(outer.body, parts->after);
  context.note(band.origin, "this reduction leaves a partial result for each chunk, and a second kernel combines them");
  // The two stages have loops and transients in common, so the second gets new names.
  return {{first, stage_of(context, with_fresh_names(outer, context.names()), atomic)}};
}

std::vector<KernelWork> split_trees(ScheduleContext& context, const Band& band) {
  const Expr count = trip_count(band.loops[0]);
  int levels = context.hinted(count).value_or(INT64_MAX) <= tuning::kOneLevel ? 1 : 2;
  if (!context.is_size(count) || most_trips(band.loops[0]).value_or(INT64_MAX) <= tuning::kOneBlockTasklets) levels = 0;
  std::vector<KernelWork> stages;
  Band rest = band;
  for (int level = 0; level < levels; ++level) {
    KernelWork stage{{band.origin}, Worker::Team};
    const std::vector<Accumulator> accumulators = redirect_to_scalars(context, rest);
    stage.atomic = names_of(collisions_of(context, rest));
    for (const Accumulator& accumulator : accumulators) stage.atomic.erase(accumulator.scalar.name());
    Chunks runs{.inner = rest.loops};
    runs.outer = {strip_mine(runs.inner[0], kTreeRun, context.names(), "_run")};
    runs.number = position_in(runs.outer[0]);
    runs.count = trip_count(runs.outer[0]);
    rest = band_of(through_partials(context, stage, rest, runs, runs.count, accumulators).nodes[0]);
    stages.push_back(std::move(stage));
  }
  stages.push_back({{band.origin, {}, rest.nest()}, Worker::Team});
  return stages;
}

std::optional<std::vector<KernelWork>> copy_per_chunk(ScheduleContext& context, const Band& band) {
  Band rows = band;
  order_for_coalescing(context, rows);
  Worker worker = best_worker(context, rows);
  if (worker == Worker::Thread && rows.loops.size() > 1 &&
      context.estimate().trips(rows.loops.back()) >= tuning::kDefaultThreads) {
    rows.cut_at(rows.loops.size() - 1);
    worker = Worker::Team;
  }
  KernelWork first{{band.origin}, worker};
  std::vector<Collision> copied;
  Expr elements = Expr::integer(0);
  for (const Collision& collision : collisions_of(context, rows)) {
    if (collision.can_be_copied() && !is_scattered(collision)) {
      copied.push_back(collision);
      elements = elements + element_count(*collision.container);
    } else {
      first.atomic.insert(collision.container->name);
    }
  }
  Expr most = Expr::integer(tuning::kMostCopiedElements);
  const auto is_as_written = [&](const Collision& collision) {
    return context.budget().is_reduced(*collision.container);
  };
  if (context.options().optimize && !std::ranges::all_of(copied, is_as_written)) {
    most = minimum(context.budget().partial_elements(), most);
  }
  const Expr room = maximum(fold(Op::FloorDiv, {most, elements}), Expr::integer(1));
  const Expr capacity =
      minimum(room, Expr::integer(worker == Worker::Team ? tuning::kFewestBlocks : appetite_of(worker).copies));
  const Expr chunks =
      minimum(ceil_div(point_count(rows.loops), worker == Worker::Team ? tuning::kRowsPerPass : tuning::kRowsPerCopy),
              capacity);
  if (context.estimate().extent(chunks * elements) >
      context.estimate().total(rows.nest(), own_statements) / tuning::kWorkPerCopiedElement)
    return std::nullopt;
  if (copied.empty()) return {{KernelWork{rows, worker, first.atomic}}};

  const Loop& chunk = first.band.loops.emplace_back(map_over(context.fresh("chunk"), chunks));
  first.band.body = rows_of_chunk(context, rows, worker, chunk);
  std::vector<KernelWork> stages(1);
  for (const Collision& collision : copied) {
    stages.push_back(through_copies(context, first, collision, context.is_size(chunks) ? chunks : capacity));
  }
  stages[0] = std::move(first);
  context.note(band.origin, "each chunk of this nest updates its own copy, and a second kernel combines the copies");
  return stages;
}

}  // namespace sdfuse::core::cuda
