#include "passes/schedule/cpu/registers.h"

#include <algorithm>

#include "analysis/estimate/prices.h"
#include "analysis/estimate/strides.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "graph/print.h"
#include "passes/loops/held.h"
#include "passes/loops/interleave.h"
#include "passes/loops/marks.h"
#include "passes/loops/strips.h"
#include "passes/schedule/cpu/band.h"
#include "passes/schedule/cpu/masks.h"
#include "passes/schedule/cpu/updates.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

struct Operand {
  Expr memlet;
  double terms = 0;
  double bytes = 0;  ///< That one row reads.
};

// The loads that change with both the column and the term. Nothing unless the vectors of all are contiguous.
std::vector<Operand> operands_of(const Band& band, const Place& inside) {
  const Loop& columns = band.loops.back();
  const Effects effects = Effects::of_scope(band.body);
  std::vector<Operand> operands;
  for (const StorageEffects& storage : effects.storages()) {
    for (const Site* site : storage.sites()) {
      if (!mentions(site->memlet, columns.index)) continue;
      if (constant_stride(site->memlet, columns) != 1 || std::ranges::any_of(site->memlet.operands(), &Expr::has_load))
        return {};
      double terms = 1;
      for (const Loop* loop : loops_of(*site))
        terms *= mentions(site->memlet, loop->index) ? static_cast<double>(inside.estimate.trips(*loop)) : 1;
      if (terms < tuning::kLeastTermsInRegisters) continue;
      const auto row = static_cast<double>(inside.estimate.trips(columns) * size_of(site->memlet.type()));
      operands.push_back({site->memlet, terms, terms * row});
    }
  }
  return operands;
}

// Nothing if that depends on the column or on another of them.
Expr all_loops_run(const Body& body, const Loop& columns) {
  std::vector<const Loop*> loops;
  for_each_node(body, [&](const Node& node) {
    if (const auto* loop = node.as<Loop>()) loops.push_back(loop);
  });
  Expr all = Expr::boolean(true);
  for (const Loop* loop : loops) {
    const Expr runs = precedes(*loop, loop->begin, loop->end);
    const auto decides = [&](const Loop* other) { return mentions(runs, other->index); };
    if (has_array_load(runs) || decides(&columns) || std::ranges::any_of(loops, decides)) return {};
    if (std::ranges::count(flatten(Op::And, all), runs) == 0) all = both(all, runs);
  }
  return all;
}

std::optional<Body> in_lanes_with_held_sums(const Origin& origin, const Loop& columns, const Body& body,
                                            NameSupply& names) {
  const std::optional<Body> held = with_targets_in_scalars(body, origin, names);
  const NodePtr lanes = held ? around(origin, columns, *held).nodes.front() : nullptr;
  if (lanes == nullptr || !can_run_under_masks(lanes)) return std::nullopt;
  return with_fresh_names(body_of({under_masks(lanes)}), names);
}

// A row of a few registers would spend its time starting a vector loop for each term.
std::optional<Band> as_short_row(Band band, const Place& place, ScheduleContext& context) {
  const Loop columns = band.loops.front();
  const Expr runs = all_loops_run(band.body, columns);
  if (place.estimate.trips(columns) > tuning::kStridedLanes || !runs) return std::nullopt;
  // Each register takes its own pass over the terms, in one chain.
  const std::vector<Operand> operands = operands_of(band, place.inside(band.loops, 1));
  const auto is_short = [](const Operand& operand) { return operand.terms <= tuning::kLongestSideOfLoopedProduct; };
  if (operands.empty() || !std::ranges::all_of(operands, is_short) || is_contended(band.node(), place, context)) {
    return std::nullopt;
  }
  const Body plain = serialized(band.body);
  std::optional<Body> lanes = in_lanes_with_held_sums(band.origin, columns, plain, context.names());
  if (!lanes || !context.choose(band.origin, "masks", true)) return std::nullopt;
  context.note(band.origin, "the sums of the row stay in registers");
  if (runs.is_true()) return Band{band.origin, {}, *std::move(lanes)};
  const Body otherwise = with_fresh_names(around(band.origin, ordered(columns), plain), context.names());
  return Band{band.origin, {}, body_of({make_node(band.origin, Branch{runs, *std::move(lanes), otherwise})})};
}

}  // namespace

bool has_rows_of_sums(const Node& node, const Loop& columns, const Uniformity& uniformity, const Place& inside) {
  if (!is_map(node) || inside.estimate.trips(columns) > tuning::kLeastLanes ||
      code_size(node) > tuning::kLargestJammedBody)
    return false;
  const Loop& rows = *node.as<Loop>();
  bool has_other_layout = false;
  for_all_memlets(rows.body, [&](const Expr& memlet, Use use) {
    if (uniformity.is_local(memlet.name()) || (!writes(use) && uniformity.is_uniform(memlet))) return;
    has_other_layout = has_other_layout || constant_stride(memlet, columns) != 1;
  });
  const auto is_unfit = [&](const Node& part) {
    return (is_loop(part) && !uniformity.has_uniform_control(part)) ||
           std::ranges::any_of(bodies_of(part), [](const Body* body) {
             return !std::ranges::all_of(body->locals, &Container::is_scalar);
           });
  };
  return !has_other_layout && !any_node(node, is_unfit) && any_node(rows.body, is_loop) &&
         inside.estimate.trips(rows) >= tuning::kRowsInRegisters && can_interleave(rows.body, rows.index, true);
}

std::optional<Band> in_register_blocks(const NodePtr& map, const Place& place, ScheduleContext& context) {
  if (code_size(*map) > tuning::kLargestJammedBody) return std::nullopt;
  Band band = around_terms(map, place);
  if (band.loops.empty() || std::ranges::any_of(band.loops, [](const Loop& loop) { return loop.step != 1; }))
    return std::nullopt;
  if (band.loops.size() == 1) return as_short_row(band, place, context);
  const Loop columns = band.loops.back();
  const std::size_t last = band.loops.size() - 2;
  const std::vector<Operand> operands = operands_of(band, place.inside(band.loops, last + 1));
  const auto shares_operands = [&](const Loop& rows) {
    return place.estimate.trips(rows) >= tuning::kRowsInRegisters && can_interleave(band.body, rows.index, true) &&
           std::ranges::none_of(operands, [&](const Operand& operand) {
             return mentions(operand.memlet, rows.index) || operand.bytes > context.options().core_cache_bytes;
           });
  };
  const auto found = std::find_if(band.loops.rbegin() + 1, band.loops.rend(), shares_operands);
  const Expr runs = all_loops_run(band.body, columns);
  if (operands.empty() || found == band.loops.rend() || !runs ||
      place.estimate.trips(columns) < tuning::kShortestInnermost) {
    return std::nullopt;
  }
  std::rotate(found.base() - 1, found.base(), band.loops.end() - 1);
  for (std::size_t depth = 0; depth < band.loops.size(); ++depth) {
    if (is_contended(band.node(depth), place.inside(band.loops, depth), context)) return std::nullopt;
  }

  const Origin& origin = band.origin;
  NameSupply& names = context.names();
  const Body plain = serialized(band.body);
  const std::int64_t height = context.choose(origin, "rows", tuning::kRowsInRegisters, {0, 2, 4, 6, 8});
  if (height == 0) return std::nullopt;
  Loop rows = band.loops[last];
  const Expr end = rows.end;
  const Loop groups = strip_mine(rows, height, names, "_group");
  const auto in_lanes = [&](const Body& body) { return in_lanes_with_held_sums(origin, columns, body, names); };
  const auto together = in_lanes(interleaved_copies(plain, rows.index, index_of(groups), height, names));
  const auto alone = in_lanes(plain);
  if (!together || !alone) return std::nullopt;

  const auto by_row = [&](const Body& body) { return with_fresh_names(around(origin, ordered(rows), body), names); };
  Body block = body_of({make_node(origin, Branch{at_most(index_of(groups) + height, end), *together, by_row(*alone)})});
  if (!runs.is_true())
    block = body_of({make_node(origin, Branch{runs, block, by_row(around(origin, ordered(columns), plain))})});
  context.note(origin, "rows share " + quote_name(operands.front().memlet.name()) + " in registers");
  band.loops.resize(last);
  band.loops.push_back(groups);
  band.body = std::move(block);
  return band;
}

}  // namespace sdfuse::core::cpu
