#include <algorithm>

#include "analysis/dependence.h"
#include "graph/extremes.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/band.h"
#include "passes/normalize/normalize.h"
#include "passes/plan.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

/// How many columns each row must stay behind the one before it.
std::optional<std::int64_t> skew_of(const Loop& rows, const Loop& columns, const Effects& effects,
                                    const Setting& setting) {
  const Expr row = position_in(rows);
  const Expr column = position_in(columns);
  std::int64_t skew = 1;
  for (const StorageEffects& storage : effects.storages()) {
    for (const Site* first : storage.sites()) {
      for (const Site* second : storage.sites()) {
        if (!writes(first->use) && !writes(second->use)) continue;
        Overlap overlap = Overlap::within(setting, *first, *second);
        overlap.restrict(greater(overlap.at_second(row), row));
        const Range ahead = overlap.range(overlap.at_second(column) - column);
        if (ahead.empty) continue;
        if (!ahead.low || *ahead.low <= -tuning::kSteepestSkew) return std::nullopt;
        skew = std::max(skew, 1 - *ahead.low);
      }
    }
  }
  return skew;
}

Body along_diagonals(const Origin& origin, const Loop& rows, const Loop& columns, std::int64_t skew, int band,
                     NameSupply& names) {
  const Expr height = band > 0 ? Expr::integer(band) : trip_count(rows);
  const Expr width = trip_count(columns);
  const Loop bands = ordered(
      map_over(names.fresh(stem_of(rows.index) + "_band"), Expr::integer(0), trip_count(rows), std::max(band, 1)));
  const Expr top = band > 0 ? index_of(bands) : Expr::integer(0);
  const Loop diagonals = ordered(map_over(names.fresh("diagonal"), width + (height - 1) * skew));
  const Expr diagonal = index_of(diagonals);
  const Loop front =
      map_over(names.fresh(stem_of(rows.index)), maximum(Expr::integer(0), ceil_div(diagonal - width + 1, skew)),
               minimum(minimum(height, trip_count(rows) - top), floor_div(diagonal, skew) + 1));
  const Body body =
      substitute(columns.body, {{rows.index, rows.begin + (top + index_of(front)) * rows.step},
                                {columns.index, columns.begin + (diagonal - index_of(front) * skew) * columns.step}});
  Body result = around(origin, diagonals, around(origin, front, body));
  return band > 0 ? around(origin, bands, std::move(result)) : result;
}

}  // namespace

Answer plan_wavefront(const Sequence& sequence, std::size_t position) {
  const NodePtr& node = sequence[position];
  const auto* rows = node->as<Loop>();
  const auto* columns = rows != nullptr ? only<Loop>(rows->body) : nullptr;
  if (columns == nullptr || sequence.place.maps > 0) return {};
  PassContext& context = sequence.context;
  const Machine& machine = context.costs().machine();
  const auto is_plain = [&](const Expr& bound) {
    return is_bound_like(bound) && !has_limit(bound) && !mentions(bound, rows->index);
  };
  const auto suits = [&](const Loop* loop) {
    return !loop->is_map() && std::abs(loop->step) == 1 && is_plain(loop->begin) && is_plain(loop->end) &&
           context.costs().iterations(*loop) >= machine.least_front;
  };
  const auto is_in_the_way = [](const Node& part) {
    return is_loop(part) || is_library_call(part) || part.as<Transfer>() != nullptr;
  };
  if (!suits(rows) || !suits(columns) || any_node(columns->body, is_in_the_way) || breaks_out(columns->body)) return {};

  // A narrow front only overlaps the latencies of its rows, and integers have none to speak of.
  const Effects& effects = context.effects(node);
  const auto is_slow_chain = [](const StorageEffects& storage) {
    return !storage.writes.empty() && !storage.reads.empty() && is_float(storage.container->type);
  };
  if (machine.front_rows > 0 &&
      (std::ranges::none_of(effects.storages(), is_slow_chain) ||
       context.costs().work(columns->body) * machine.operations_per_byte < tuning::kLeastFrontWork)) {
    return {};
  }
  const auto skew = skew_of(*rows, *columns, effects, setting_in(effects, context.solver(), sequence.place.facts));
  if (!skew) return {};
  return Plan{{Rule::Parallelize, describe(*node) + " runs as a wavefront", {node->origin}},
              [=, band = machine.front_rows, &names = context.names()](Edits& edits) {
                edits.replace(position, along_diagonals(node->origin, *rows, *columns, *skew, band, names));
              }};
}

}  // namespace sdfuse::core
