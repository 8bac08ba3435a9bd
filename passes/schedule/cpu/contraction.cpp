#include "passes/schedule/cpu/contraction.h"

#include <algorithm>
#include <array>

#include "analysis/bounds/symbolic.h"
#include "analysis/estimate/strides.h"
#include "graph/extremes.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "graph/print.h"
#include "passes/loops/strips.h"
#include "passes/schedule/cpu/band.h"
#include "passes/schedule/cpu/updates.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

struct Contraction {
  Loop rows;
  Loop columns;  ///< Its body holds one loop, over the terms. Its bounds may depend on the row.
};

/// Of three maps, the one that no store mentions goes innermost.
std::optional<Contraction> shape_of(const NodePtr& map, const Place& place) {
  Band band = Band::of(map);
  if (band.loops.size() == 1) {
    const auto* inner = only<Loop>(band.body);
    return inner != nullptr && inner->is_map() ? std::optional(Contraction{band.loops[0], *inner}) : std::nullopt;
  }
  if (band.loops.size() == 3) {
    band = around_terms(map, place);
  } else {
    order_by_stride(band, place);
  }
  if (band.loops.size() != 2) return std::nullopt;
  return Contraction{band.loops[0], *band.node(1)->as<Loop>()};
}

Expr operand_that_rows_share(const Contraction& nest, const Loop& terms) {
  Expr found;
  for_all_memlets(terms.body, [&](const Expr& memlet, Use use) {
    if (use == Use::Value && mentions(memlet, nest.columns.index) && mentions(memlet, terms.index) &&
        !mentions(memlet, nest.rows.index) && std::ranges::none_of(memlet.operands(), &Expr::has_load)) {
      found = memlet;
    }
  });
  return found;
}

}  // namespace

std::optional<Band> in_cache_blocks(const NodePtr& map, const Place& place, ScheduleContext& context) {
  std::optional<Contraction> nest = shape_of(map, place);
  if (!nest || !nest->columns.body.locals.empty()) return std::nullopt;
  auto& [rows, columns] = *nest;
  const std::vector<NodePtr> statements = columns.body.nodes;
  const auto has_loop = [](const NodePtr& node) { return any_node(*node, is_loop); };
  const auto sum = std::ranges::find_if(statements, has_loop);
  if (std::ranges::count_if(statements, has_loop) != 1 || (*sum)->as<Loop>() == nullptr) return std::nullopt;
  Loop terms = *(*sum)->as<Loop>();
  const auto is_plain = [](const Loop* loop) {
    const auto is_moderate = [](const Expr& bound) { return is_bound_like(bound) && !has_limit(bound); };
    return loop->step == 1 && is_moderate(loop->begin) && is_moderate(loop->end);
  };
  const auto varies = [&, &nest = *nest](const Expr& bound) {
    return mentions(bound, nest.rows.index) || mentions(bound, nest.columns.index);
  };
  const Expr operand = operand_that_rows_share(*nest, terms);
  if (!operand || !std::ranges::all_of(std::array{&rows, &columns, &terms}, is_plain) || varies(terms.begin) ||
      varies(terms.end) || any_node(terms.body, is_loop) || breaks_out(terms.body)) {
    return std::nullopt;
  }
  const Origin& origin = map->origin;
  const Estimate inside = place.estimate.inside(rows);
  const double bytes =
      static_cast<double>(inside.trips(columns)) * static_cast<double>(inside.trips(terms)) * size_of(operand.type());
  const NodePtr by_columns = make_node(origin, columns);
  if (bytes <= context.options().core_cache_bytes || place.estimate.trips(rows) < 2 * tuning::kRowsOfBand ||
      !extreme_in(rows, columns.begin, false) || !extreme_in(rows, columns.end, true) ||
      is_contended(around(origin, rows, body_of({by_columns})).nodes.front(), place, context) ||
      is_contended(by_columns, place, context) || !context.choose(origin, "blocks", true)) {
    return std::nullopt;
  }

  // Few rows make thinner bands, so that the threads still have enough.
  const Expr height = maximum(
      minimum(Expr::integer(tuning::kRowsOfBand), floor_div(trip_count(rows), tuning::kRowsOfBand)), Expr::integer(1));
  const Loop bands = map_over(context.fresh(stem_of(rows.index) + "_band"), ceil_ratio(trip_count(rows), height));
  Loop band_rows = rows;
  band_rows.begin = rows.begin + index_of(bands) * height;
  band_rows.end = band_rows.begin + height;
  Loop all_columns =
      map_over(columns.index, extreme_in(band_rows, columns.begin, false), extreme_in(band_rows, columns.end, true));
  narrow_to_strip(rows, index_of(bands), height, tuning::kRowsOfBand);

  const bool runs_along_columns = likely_stride(operand, columns, inside) <= likely_stride(operand, terms, inside);
  const std::int64_t width = runs_along_columns ? tuning::kLongSideOfBlock : tuning::kShortSideOfBlock;
  const Loop column_blocks = strip_mine(all_columns, width, context.names(), "_block");
  const Loop term_blocks =
      strip_mine(terms, tuning::kLongSideOfBlock * tuning::kShortSideOfBlock / width, context.names(), "_block");
  columns.begin = maximum(index_of(column_blocks), columns.begin);
  columns.end = minimum(index_of(column_blocks) + width, columns.end);
  const auto over_block = [&, &nest = *nest](std::vector<NodePtr> nodes) {
    if (nodes.empty()) return Body();
    return with_fresh_names(around(origin, nest.rows, around(origin, nest.columns, body_of(std::move(nodes)))),
                            context.names());
  };
  Body block = over_block({statements.begin(), sum});
  append(block, around(origin, ordered(term_blocks), over_block({make_node((*sum)->origin, terms)})));
  append(block, over_block({sum + 1, statements.end()}));
  context.note(origin, "the rows share blocks of " + quote_name(operand.name()) + " in cache");
  return Band{origin, {bands}, around(origin, ordered(column_blocks), std::move(block))};
}

}  // namespace sdfuse::core::cpu
