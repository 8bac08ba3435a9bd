#include "passes/schedule/cpu/time_tiles.h"

#include <algorithm>

#include "analysis/dataflow/dataflow.h"
#include "analysis/dependence.h"
#include "analysis/estimate/formula.h"
#include "graph/extremes.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/marks.h"
#include "passes/loops/strips.h"
#include "passes/schedule/cpu/wave.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

/// How many rows apart two accesses to an element can be, in any two maps and steps.
std::optional<std::int64_t> reach_of(const Effects& steps, const Setting& setting) {
  const auto row_of = [](const Site& site) { return index_of(*loops_of(site).at(1)); };
  std::int64_t reach = 0;
  for (const StorageEffects& storage : steps.storages()) {
    for (const Site& write : storage.writes) {
      for (const Site* other : storage.sites()) {
        const Overlap overlap = Overlap::within(setting, write, *other);
        const Range apart = overlap.range(overlap.at_second(row_of(*other)) - row_of(write));
        if (apart.empty) continue;
        if (!apart.low || !apart.high || *apart.low < -tuning::kLongestReach || *apart.high > tuning::kLongestReach)
          return std::nullopt;
        reach = std::max({reach, -*apart.low, *apart.high});
      }
    }
  }
  return reach;
}

}  // namespace

std::optional<TimeTiles> in_time_tiles(const NodePtr& node, const Place& place, ScheduleContext& context) {
  const auto is_plain = [&](const Loop& loop) {
    return std::ranges::all_of(std::array{loop.begin, loop.end},
                               [&](const Expr& bound) { return context.is_size(bound) && !has_limit(bound); });
  };
  Loop steps = *node->as<Loop>();
  if (steps.step != 1 || !context.is_size(trip_count(steps)) || !context.is_size(steps.begin) ||
      steps.body.nodes.size() > tuning::kMostStages)
    return std::nullopt;
  // A transient would have to keep all its rows, of which a wave keeps a few.
  if (!steps.body.locals.empty()) return std::nullopt;
  steps.body = without_packs(steps.body);
  Expr low;
  Expr high;
  for (NodePtr& stage : steps.body.nodes) {
    stage = as_rows(stage, place, context);
    if (!stage || !is_plain(*stage->as<Loop>())) return std::nullopt;
    low = low ? minimum(low, stage->as<Loop>()->begin) : stage->as<Loop>()->begin;
    high = high ? maximum(high, stage->as<Loop>()->end) : stage->as<Loop>()->end;
  }
  const Effects effects(make_node(node->origin, steps));
  const Expr bytes = array_bytes(effects);
  const Expr is_large = greater(bytes, Expr::integer(context.options().cache_bytes));
  if (!low || context.hinted(is_large) == 0) return std::nullopt;
  const auto reach = reach_of(effects, setting_in(effects, context.analyses().solver(), place.facts));
  if (!reach) return std::nullopt;

  const Expr one = Expr::integer(1);
  const std::int64_t room = context.options().cache_bytes / tuning::kTimeTilesInCache;
  const Expr row_bytes = maximum(fold(Op::FloorDiv, {bytes, maximum(high - low, one)}), one);
  const Expr fitting = fold(Op::FloorDiv, {Expr::integer(room), row_bytes});
  const Expr pays = both(both(is_large, greater(trip_count(steps), Expr::integer(2))),
                         at_most(row_bytes, Expr::integer(std::max(room, context.options().core_cache_bytes) /
                                                          tuning::kLeastTimeTileRows)));
  if (context.hinted(pays) == 0 || !context.choose(node->origin, "time_tiles", true)) return std::nullopt;
  const Expr rows = maximum(fitting, Expr::integer(tuning::kLeastTimeTileRows));
  Body result;
  const Expr height = Expr::load(result.locals.emplace_back(context.transient("tile_rows", Type::I64)));
  result.nodes.push_back(assignment(node->origin, height, rows));

  const std::int64_t lag_per_step = *reach * std::ssize(steps.body.nodes);
  const Loop rounds = strip_mine(steps, tuning::kStepsPerTimeTile, context.names(), "_round");
  const Loop tiles = ordered(
      map_over(context.fresh("tile"), ceil_ratio(high - low + lag_per_step * tuning::kStepsPerTimeTile, height)));
  Expr first = low + index_of(tiles) * height - (index_of(steps) - index_of(rounds)) * lag_per_step;
  for (NodePtr& stage : steps.body.nodes) {
    Loop part = *stage->as<Loop>();
    // Estimates take the first operand for the usual one.
    part.begin = maximum(first, part.begin);
    part.end = minimum(first + height, part.end);
    stage = make_node(stage->origin, std::move(part));
    first = first - *reach;
  }
  append(result, around(node->origin, rounds, around(node->origin, tiles, body_of({make_node(node->origin, steps)}))));
  return TimeTiles{pays, result, {{height.name(), place.estimate.value(rows).value_or(1)}}};
}

}  // namespace sdfuse::core::cpu
