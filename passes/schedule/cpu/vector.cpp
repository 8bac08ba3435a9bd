#include "passes/schedule/cpu/vector.h"

#include <algorithm>

#include "analysis/estimate/prices.h"
#include "analysis/updates.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/boundaries.h"
#include "passes/loops/marks.h"
#include "passes/loops/predicate.h"
#include "passes/loops/strips.h"
#include "passes/schedule/cpu/masks.h"
#include "passes/schedule/cpu/updates.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

// The accumulators are added to the target even if no update ran, which only the target's owner may do.
bool can_accumulate(const Reduction& reduction, const Place& place) {
  if (!reduction.is_single_element()) return false;
  const bool is_owned = place.shared == nullptr || place.shared->find(*reduction.container) == nullptr;
  return reduction.is_certain || (is_owned && reduction.container->is_scalar());
}

// 0 if the loop is too short for any.
std::int64_t accumulator_count(const Loop& loop, const std::vector<Reduction>& reductions, const Place& place) {
  int narrowest = size_of(Type::F64);
  for (const Reduction& reduction : reductions) narrowest = std::min(narrowest, size_of(reduction.container->type));
  const std::int64_t per_vector = CpuFigures::kVectorBytes / narrowest;
  const std::int64_t rounds = place.estimate.trips(loop) / per_vector;
  if (rounds < tuning::kLeastRounds) return 0;
  std::int64_t vectors = tuning::kVectorsInFlight;
  while (vectors > 1 &&
         (rounds < tuning::kLeastRounds * vectors || vectors * std::ssize(reductions) > tuning::kMostAccumulators))
    vectors /= 2;
  return per_vector * vectors;
}

Body with_accumulators(const NodePtr& map, const std::vector<Reduction>& reductions, std::int64_t width,
                       NameSupply& names) {
  const Origin& origin = map->origin;
  const Loop& loop = *map->as<Loop>();
  const Expr lane = Expr::variable(names.fresh("lane"));
  const auto lanes = [&](const Expr& count, const Body& body) {
    const NodePtr node = make_map(origin, lane.name(), Expr::integer(0), count, body, Mapping::Level::Block);
    return with_fresh_names(body_of({node}), names);
  };
  Body result;
  Body start;
  Body finish;
  for (const Reduction& reduction : reductions) {
    const ContainerPtr accumulators =
        result.locals.emplace_back(in_space(*make_transient(names.fresh(stem_of(reduction.container->name) + "_lanes"),
                                                            reduction.container->type, {Expr::integer(width)}),
                                            Space::Private));
    const auto row = [&](const Expr& position) { return Expr::load(accumulators, {position}); };
    start.nodes.push_back(assignment(origin, row(lane), identity(reduction.op, reduction.container->type)));
    append(finish, fold_by_halves(origin, row, width, reduction.op, names));
    finish.nodes.push_back(make_update(origin, reduction.target(), reduction.op, row(Expr::integer(0))));
  }
  const Body body = redirected(loop.body, reductions,
                               [&](std::size_t n, const Expr&) { return Expr::load(result.locals[n], {lane}); });
  const Expr round = Expr::variable(names.fresh(stem_of(loop.index) + "_strip"));
  const Expr left = floor_mod(loop.end - loop.begin, width);

  append(result, lanes(Expr::integer(width), start));
  result.nodes.push_back(
      make_node(origin, Loop{LoopKind::For, round.name(), loop.begin, loop.end - (width - 1), width,
                             lanes(Expr::integer(width), substitute(body, {{loop.index, round + lane}}))}));
  append(result, lanes(left, substitute(body, {{loop.index, loop.end - left + lane}})));
  append(result, finish);
  return guarded(origin, less(loop.begin, loop.end), std::move(result));
}

bool is_masked(const NodePtr& map, const Place& place, ScheduleContext& context) {
  const Body& body = map->as<Loop>()->body;
  return can_run_under_masks(map) &&
         (any_node(body, is_loop) || code_size(body) > tuning::kLongestLeaf || takes_masks(map, place, context));
}

Body with_predicates_in(const NodePtr& map, const Place& place, ScheduleContext& context) {
  if (is_masked(map, place, context)) return body_of({under_masks(map)});
  return predicated(map, place, context.options().fp, context.analyses().solver(), context.names());
}

Body with_predicates(const Body& body, const Place& place, ScheduleContext& context) {
  return map_vector_loops(body, place,
                          [&](const NodePtr& map, const Place& at) { return with_predicates_in(map, at, context); });
}

Body vector_loop(const NodePtr& map, const Place& place, ScheduleContext& context) {
  const auto reductions = find_reductions(map, place, context);
  if (reductions && reductions->empty())
    return with_predicates_in(with_level(map, Mapping::Level::Block), place, context);
  const auto can = [&](const Reduction& reduction) { return can_accumulate(reduction, place); };
  if (!reductions || !std::ranges::all_of(*reductions, can)) return body_of({map});
  const std::int64_t width = context.choose(
      map->origin, "accumulators", accumulator_count(*map->as<Loop>(), *reductions, place), {0, 8, 16, 32, 64, 128});
  if (width == 0) return body_of({map});
  return with_predicates(with_accumulators(map, *reductions, width, context.names()), place, context);
}

}  // namespace

Body vectorized(const NodePtr& map, const Place& place, ScheduleContext& context) {
  const Loop& loop = *map->as<Loop>();
  const NodePtr unit = loop.step == 1 ? map : make_node(map->origin, with_unit_step(loop));
  const auto schedule = [&](const NodePtr& piece, const Place& at) { return vector_loop(piece, at, context); };
  if (code_size(*unit) <= tuning::kLargestSplitBody && !is_masked(unit, place, context)) {
    const auto schedule_run = [&](const NodePtr& run) { return schedule(run, place); };
    if (auto runs = in_runs_of_one_quotient(unit, context.names(), schedule_run)) return *std::move(runs);
    if (auto pieces = split_guards(unit, tuning::kWidestBoundary, place, context.bounds(), context.names(), schedule))
      return *std::move(pieces);
  }
  return schedule(unit, place);
}

Body map_vector_loops(const Body& body, const Place& place, const MapScheduler& schedule) {
  Body result{.locals = body.locals};
  for (const NodePtr& node : body.nodes) {
    if (is_block_map(*node)) {
      append(result, schedule(node, place));
    } else {
      result.nodes.push_back(map_bodies(
          node, [&](const Body& inner) { return map_vector_loops(inner, place.inside(*node, inner), schedule); }));
    }
  }
  return result;
}

}  // namespace sdfuse::core::cpu
