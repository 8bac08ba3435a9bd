#include <algorithm>

#include "analysis/bounds/symbolic.h"
#include "analysis/dependence.h"
#include "analysis/liveness.h"
#include "graph/extremes.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "graph/make.h"
#include "passes/loops/marks.h"
#include "passes/schedule/cuda/figures.h"
#include "passes/schedule/cuda/host_loops.h"

namespace sdfuse::core::cuda {
namespace {

/// An ordered loop of unit step around statements and one loop without further loops.
struct Triangle {
  enum class Part : std::uint8_t { Before, Inner, After };

  NodePtr node;
  const Loop* rows;
  std::vector<NodePtr>::const_iterator middle;

  const Loop& inner() const { return *(*middle)->as<Loop>(); }
  Body before() const { return {.nodes = {rows->body.nodes.begin(), middle}}; }
  Body after() const { return {.nodes = {middle + 1, rows->body.nodes.end()}}; }

  Part part_of(const Site& site) const {
    const auto holds_site = [&](const Node& each) { return &each == site.node; };
    if (any_node(inner().body, holds_site)) return Part::Inner;
    return any_node(after(), holds_site) ? Part::After : Part::Before;
  }
};

std::optional<Triangle> as_triangle(const ScheduleContext& context, const NodePtr& node) {
  const Loop& rows = *node->as<Loop>();
  const auto& nodes = rows.body.nodes;
  const auto holds_loop = [](const NodePtr& each) { return any_node(*each, is_loop); };
  const auto is_special = [](const Node& n) {
    return is_tree(n) || is_library_call(n) || is_scheduled(n) || n.as<Break>() != nullptr;
  };
  const auto middle = std::ranges::find_if(nodes, holds_loop);
  if (rows.is_map() || std::abs(rows.step) != 1 || std::ranges::count_if(nodes, holds_loop) != 1 ||
      any_node(*node, is_special) || !std::ranges::all_of(rows.body.locals, &Container::is_scalar) ||
      context.estimate().trips(rows) < 2 * tuning::kRowsOfTriangleBlock) {
    return std::nullopt;
  }
  const auto* inner = (*middle)->as<Loop>();
  if (inner == nullptr || std::abs(inner->step) != 1 || any_node(inner->body, is_loop)) return std::nullopt;
  for (const Expr& bound : {rows.begin, rows.end, inner->begin, inner->end}) {
    if (bound.has_load() || has_limit(bound)) return std::nullopt;
  }
  return Triangle{node, &rows, middle};
}

/// The condition under which a rewrite swaps two accesses, of which the first is in an earlier row.
using IsSwapped = std::function<Expr(const Site& first, const Site& second, const Overlap&)>;

bool keeps_dependences(ScheduleContext& context, const Triangle& triangle, const IsSwapped& is_swapped) {
  const Effects effects(triangle.node);
  const Facts none;
  const Setting setting = setting_in(effects, context.analyses().solver(), none);
  const Expr row = index_of(*triangle.rows);
  for (const StorageEffects& storage : effects.storages()) {
    for (const Site* first : storage.sites()) {
      for (const Site* second : storage.sites()) {
        if (!writes(first->use) && !writes(second->use)) continue;
        Overlap overlap = Overlap::within(setting, *first, *second);
        const Expr swapped = is_swapped(*first, *second, overlap);
        overlap.restrict(precedes(*triangle.rows, row, overlap.at_second(row)));
        overlap.restrict(swapped);
        if (!swapped.is_false() && !overlap.is_empty()) return false;
      }
    }
  }
  return true;
}

/// Moves the scalars that `body` declares to `outer`, as arrays with an element for each position.
Body with_scalars_expanded(ScheduleContext& context, Body body, const Expr& count, const Expr& position, Body& outer) {
  for (const ContainerPtr& local : std::exchange(body.locals, {})) {
    const Expr element = Expr::load(
        outer.locals.emplace_back(context.transient(stem_of(local->name), local->type, {count})), {position});
    body = rewrite_memlets(body, [&](const Expr& memlet) { return memlet.name() == local->name ? element : memlet; });
  }
  return body;
}

//   for i { P(i); for j in first:i { S(i, j) }; Q(i) }  ->  map i { P(i) }; for j { Q(j); map i after j { S(i, j) } }
std::optional<Body> by_columns(ScheduleContext& context, const Triangle& original) {
  const Loop& rows = *original.rows;
  const Origin& origin = original.node->origin;
  const Expr row = index_of(rows);
  Loop terms = original.inner();
  if (terms.is_map() && terms.step != rows.step) {
    terms = map_over(terms.index, terms.end + rows.step, terms.begin + rows.step, rows.step);
  }
  const std::int64_t head_start = constant_difference(rows.begin, terms.begin).value_or(-rows.step) * rows.step;
  if (terms.step != rows.step || terms.end != row || head_start < 0 || head_start > 1 ||
      !context.is_size(trip_count(rows)))
    return std::nullopt;
  const auto is_swapped = [&](const Site& first, const Site& second, const Overlap& overlap) {
    using enum Triangle::Part;
    const auto [a, b] = std::pair(original.part_of(first), original.part_of(second));
    if (a == After && b == Inner) return precedes(rows, overlap.at_second(index_of(terms)), row);
    return Expr::boolean(b == Before || (a == Inner && b == Inner));
  };
  if (!keeps_dependences(context, original, is_swapped)) return std::nullopt;

  Body result;
  Loop expanded = rows;
  expanded.body = with_scalars_expanded(context, rows.body, trip_count(rows), position_in(rows), result);
  const Triangle parts{{}, &expanded, expanded.body.nodes.begin() + (original.middle - rows.body.nodes.begin())};
  const Interval all = interval_of(rows);
  if (!parts.before().nodes.empty())
    append(result, with_fresh_names(around(origin, map_over(rows.index, all.low, all.high), serialized(parts.before())),
                                    context.names()));
  const Expr column = index_of(terms);
  Body step = guarded(origin, head_start == 0 ? Expr::boolean(true) : negation(equal(column, terms.begin)),
                      substitute(parts.after(), {{rows.index, column}}));
  const Interval later = interval_of(map_over(rows.index, column + rows.step, rows.end, rows.step));
  append(step, around(origin, map_over(rows.index, later.low, later.high), serialized(parts.inner().body)));
  append(result, around(origin, ordered(map_over(terms.index, terms.begin, rows.end, rows.step)), step));
  return result;
}

// `map { for { ... } }`, with what each iteration of the map updates in a scalar. The compiler could not tell that the
// rows, which the loop reads, are other elements.
Body with_results_held(ScheduleContext& context, const Origin& origin, const Loop& map, const Loop& rows, Body body) {
  const Body original = body;
  const Effects effects(around(origin, map, around(origin, rows, original)));
  const Facts none;
  const Setting setting = setting_in(effects, context.analyses().solver(), none);
  Body result;
  Body stores;
  for (const StorageEffects& storage : effects.storages()) {
    const Expr element = storage.writes.empty() ? Expr() : storage.writes.front().memlet;
    const auto leaves_it_alone = [&](const Site* site) {
      return site->memlet == element ? site->use != Use::Update : Overlap::within(setting, storage.writes.front(), *site).is_empty();
    };
    if (!element || mentions(element, rows.index) || std::ranges::any_of(element.operands(), &Expr::has_load) ||
        !is_surely_written(original, element) || !std::ranges::all_of(storage.sites(), leaves_it_alone)) {
      continue;
    }
    const Expr held = Expr::load(result.locals.emplace_back(context.transient(stem_of(element.name()) + "_held", element.type())));
    result.nodes.push_back(assignment(origin, held, element));
    body = rewrite_memlets(body, [&](const Expr& memlet) { return memlet == element ? held : memlet; });
    stores.nodes.push_back(assignment(origin, element, held));
  }
  append(result, around(origin, rows, body));
  append(result, stores);
  return around(origin, map, result);
}

std::optional<Body> in_blocks(ScheduleContext& context, const Triangle& triangle) {
  const Loop& rows = *triangle.rows;
  const Loop& map = triangle.inner();
  const Origin& origin = triangle.node->origin;
  const bool rises = rows.step > 0;
  const Expr& edge = rises ? map.begin : map.end;
  if (!map.is_map() || map.step != 1 || !triangle.after().nodes.empty() || !constant_difference(edge, index_of(rows)) ||
      mentions(rises ? map.end : map.begin, rows.index)) {
    return std::nullopt;
  }
  const Effects of_map(*triangle.middle);
  if (std::ranges::any_of(rows.body.locals, [&](const ContainerPtr& local) { return of_map.changes(*local); }))
    return {};
  // What waits for the end of a block is still in the range of each later row of that block.
  const Expr column = index_of(map);
  const auto is_swapped = [&](const Site& first, const Site& second, const Overlap& overlap) {
    if (triangle.part_of(first) != Triangle::Part::Inner) return Expr::boolean(false);
    const Expr waits = rises ? at_least(column, overlap.at_second(edge)) : less(column, overlap.at_second(edge));
    if (triangle.part_of(second) != Triangle::Part::Inner) return waits;
    return both(waits, negation(equal(column, overlap.at_second(column))));
  };
  if (!keeps_dependences(context, triangle, is_swapped) || !context.choose(origin, "triangle", true)) return std::nullopt;

  const Loop blocks = ordered(map_over(context.fresh(stem_of(rows.index) + "_block"), rows.begin, rows.end,
                                       rows.step * tuning::kRowsOfTriangleBlock));
  const Expr stop = index_of(blocks) + blocks.step;
  const Loop within =
      ordered(map_over(rows.index, index_of(blocks), fold(rises ? Op::Min : Op::Max, {stop, rows.end}), rows.step));
  Body block;
  Body diagonal = with_scalars_expanded(context, rows.body, Expr::integer(tuning::kRowsOfTriangleBlock),
                                        position_in(within), block);
  Loop near = *diagonal.nodes.back()->as<Loop>();
  Loop far = map_over(map.index, map.begin, map.end);
  const Expr border = substitute(edge, {{rows.index, stop - rows.step}});
  (rises ? far.begin : far.end) = border;
  (rises ? near.end : near.begin) = rises ? minimum(border, map.end) : maximum(border, map.begin);
  diagonal.nodes.back() = make_node(origin, near);
  block.nodes.push_back(in_one_block(context, origin, around(origin, within, diagonal)));
  append(block, with_fresh_names(with_results_held(context, origin, far, within, near.body), context.names()));
  context.note(
      origin,
      "this substitution goes in blocks of rows: one block of threads solves each, and all apply it to the rest");
  return around(origin, blocks, block);
}

}  // namespace

std::optional<Body> triangle_in_blocks(ScheduleContext& context, const NodePtr& loop) {
  const std::optional<Triangle> triangle = as_triangle(context, loop);
  if (!triangle) return std::nullopt;
  std::optional<Body> turned = by_columns(context, *triangle);
  if (!turned) return in_blocks(context, *triangle);
  const std::optional<Triangle> columns = as_triangle(context, turned->nodes.back());
  const std::optional<Body> blocked = columns ? in_blocks(context, *columns) : std::nullopt;
  if (!blocked) return std::nullopt;
  turned->nodes.pop_back();
  append(*turned, *blocked);
  return turned;
}

}  // namespace sdfuse::core::cuda
