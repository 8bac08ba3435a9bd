#include <algorithm>
#include <utility>

#include "analysis/bounds/symbolic.h"
#include "analysis/dependence.h"
#include "analysis/liveness.h"
#include "graph/extremes.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "graph/make.h"
#include "passes/loops/marks.h"
#include "passes/schedule/cuda/band.h"
#include "passes/schedule/cuda/host_loops.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

/// An ordered loop of unit step around statements, an inner loop, and whatever follows that.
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

bool has_loop(const Body& body) { return any_node(body, is_loop); }

std::optional<Triangle> as_triangle(const ScheduleContext& context, const NodePtr& original) {
  const auto is_special = [](const Node& n) {
    return is_tree(n) || is_library_call(n) || is_scheduled(n) || n.as<Break>() != nullptr;
  };
  if (const Loop& rows = *original->as<Loop>(); rows.is_map() || std::abs(rows.step) != 1 ||
                                                any_node(*original, is_special) ||
                                                !std::ranges::all_of(rows.body.locals, &Container::is_scalar) ||
                                                context.estimate().trips(rows) < 2 * tuning::kRowsOfTriangleBlock) {
    return std::nullopt;
  }
  const NodePtr node = map_bodies(original, with_distinct_nodes);
  const Loop& rows = *node->as<Loop>();
  const auto middle =
      std::ranges::find_if(rows.body.nodes, [](const NodePtr& each) { return any_node(*each, is_loop); });
  const auto* inner = middle != rows.body.nodes.end() ? (*middle)->as<Loop>() : nullptr;
  if (inner == nullptr || std::abs(inner->step) != 1) return std::nullopt;
  for (const Expr& bound : {rows.begin, rows.end, inner->begin, inner->end}) {
    if (bound.has_load() || has_limit(bound)) return std::nullopt;
  }
  return Triangle{node, &rows, middle};
}

// An inner loop that ends with the diagonal leaves that iteration to the statements after it.
std::optional<Triangle> without_diagonal(ScheduleContext& context, const Triangle& triangle) {
  Loop rows = *triangle.rows;
  Loop terms = triangle.inner();
  const Origin& origin = (*triangle.middle)->origin;
  if (terms.is_map() || terms.step != rows.step || terms.end != index_of(rows) + rows.step ||
      constant_difference(rows.begin, terms.begin).value_or(-rows.step) * rows.step < 0) {
    return triangle;
  }
  terms.end = index_of(rows);
  const Body diagonal = with_fresh_names(substitute(terms.body, {{terms.index, terms.end}}), context.names());
  rows.body.nodes = triangle.before().nodes;
  append(rows.body, {make_node(origin, terms), as_one_node(origin, diagonal)});
  append(rows.body, triangle.after());
  return as_triangle(context, make_node(triangle.node->origin, std::move(rows)));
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
    if (a == Inner && b == Inner) return negation(precedes(rows, index_of(terms), overlap.at_second(index_of(terms))));
    return Expr::boolean(b == Before);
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
  const Body& term = parts.inner().body;
  append(step, around(origin, map_over(rows.index, later.low, later.high), has_loop(term) ? term : serialized(term)));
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
      return site->memlet == element ? site->use != Use::Update
                                     : Overlap::within(setting, storage.writes.front(), *site).is_empty();
    };
    if (!element || mentions(element, rows.index) || !mentions(element, map.index) ||
        std::ranges::any_of(element.operands(), &Expr::has_load) || !is_surely_written(original, element) ||
        !std::ranges::all_of(storage.sites(), leaves_it_alone)) {
      continue;
    }
    const Expr held =
        Expr::load(result.locals.emplace_back(context.transient(stem_of(element.name()) + "_held", element.type())));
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
  if (!map.is_map() || map.step != 1 || !triangle.after().nodes.empty() || has_loop(map.body) ||
      !constant_difference(edge, index_of(rows)) || mentions(rises ? map.end : map.begin, rows.index)) {
    return std::nullopt;
  }
  const Effects of_map(*triangle.middle);
  if (std::ranges::any_of(rows.body.locals, [&](const ContainerPtr& local) { return of_map.changes(*local); }))
    return {};
  // What waits for the end of a block is still in the range of each later row of that block.
  const Expr column = index_of(map);
  const auto is_swapped = [&](const Site& first, const Site& second, const Overlap& overlap) {
    if (triangle.part_of(first) != Triangle::Part::Inner) return Expr::boolean(false);
    Expr waits = rises ? at_least(column, overlap.at_second(edge)) : less(column, overlap.at_second(edge));
    if (triangle.part_of(second) != Triangle::Part::Inner) return waits;
    return both(waits, negation(equal(column, overlap.at_second(column))));
  };
  if (!keeps_dependences(context, triangle, is_swapped) || !context.choose(origin, "triangle", true))
    return std::nullopt;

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

std::optional<Body> triangle_in_parallel(ScheduleContext& context, const NodePtr& loop) {
  const std::optional<Triangle> triangle = as_triangle(context, loop);
  if (!triangle) return std::nullopt;
  const std::optional<Triangle> strict = without_diagonal(context, *triangle);
  std::optional<Body> turned = strict ? by_columns(context, *strict) : std::nullopt;
  if (!turned) return in_blocks(context, *triangle);
  if (has_loop(triangle->inner().body)) {
    if (triangle->inner().is_map() || !context.choose(loop->origin, "triangle", true)) return std::nullopt;
    context.note(loop->origin, "this factorization goes by columns, so that all rows below a pivot run at once");
    return turned;
  }
  const std::optional<Triangle> columns = as_triangle(context, turned->nodes.back());
  const std::optional<Body> blocked = columns ? in_blocks(context, *columns) : std::nullopt;
  if (!blocked) return std::nullopt;
  turned->nodes.pop_back();
  append(*turned, *blocked);
  return turned;
}

}  // namespace sdfuse::core::cuda
