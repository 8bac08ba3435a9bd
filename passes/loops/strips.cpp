#include "passes/loops/strips.h"

#include <utility>

#include "analysis/analyses.h"
#include "graph/extremes.h"
#include "graph/make.h"
#include "graph/traverse.h"

namespace sdfuse::core {

Loop with_unit_step(Loop loop) {
  if (loop.step == 1) return loop;
  loop.body = substitute(loop.body, {{loop.index, loop.begin + Expr::variable(loop.index) * loop.step}});
  loop.end = trip_count(loop);
  loop.begin = Expr::integer(0);
  loop.step = 1;
  return loop;
}

Loop strip_mine(Loop& loop, std::int64_t length, NameSupply& names, const std::string& suffix) {
  Loop strips{loop.kind, names.fresh(stem_of(loop.index) + suffix), loop.begin, loop.end, loop.step * length};
  loop.begin = index_of(strips);
  loop.end = minimum(loop.begin + strips.step, loop.end);
  return strips;
}

void narrow_to_strip(Loop& loop, const Expr& number, const Expr& length, std::int64_t most) {
  const Op nearer = loop.step > 0 ? Op::Min : Op::Max;
  loop.begin = loop.begin + number * length * loop.step;
  Expr end = loop.begin + length * loop.step;
  if (most > 0) end = fold(nearer, {end, loop.begin + most * loop.step});
  loop.end = fold(nearer, {end, loop.end});
}

std::optional<Body> in_runs_of_one_quotient(const NodePtr& node, NameSupply& names,
                                            const std::function<Body(const NodePtr&)>& schedule) {
  Loop run = *node->as<Loop>();
  const Expr index = index_of(run);
  const auto divides_index = [&](const Expr& part) {
    return (part.is(Op::FloorDiv) || part.is(Op::Mod)) && part.operand(0) == index;
  };
  Expr divisor;
  for_each_node(run.body, [&](const Node& statement) {
    for_each_expr(statement, [&](const Expr& expr, Use) {
      for_each_part(expr, [&](const Expr& part) {
        if (divisor || !divides_index(part) || !part.is(Op::FloorDiv)) return;
        const Expr& by = part.operand(1);
        if (!by.is(Op::Constant) && is_bound_like(by) && !mentions(by, run.index)) divisor = by;
      });
    });
  });
  if (!divisor || !is_bound_like(run.begin) || !is_bound_like(run.end)) return std::nullopt;

  const Origin& origin = node->origin;
  Expr length = Expr::load(make_transient(names.fresh("run_length"), Type::I64));
  const Expr end = Expr::load(make_transient(names.fresh(stem_of(run.index) + "_end"), Type::I64));
  const Expr given_end = std::exchange(run.end, end);
  const Loop runs = ordered(map_over(names.fresh("quotient"), fold(Op::FloorDiv, {run.begin, length}),
                                     fold(Op::FloorDiv, {run.end - 1, length}) + 1));
  const Expr start = index_of(runs) * length;
  run.body = rewrite_exprs(run.body, [&](const Expr& expr) {
    return transform(expr, [&](const Expr& part) {
      if (part == divisor) return length;
      if (!divides_index(part) || part.operand(1) != length) return part;
      return part.is(Op::Mod) ? index - start : index_of(runs);
    });
  });
  run.begin = maximum(run.begin, start);
  run.end = minimum(run.end, start + length);
  const Expr is_usual = both(greater(length, Expr::integer(0)), less(length, Expr::integer(kIndexLimit)));
  const Body otherwise = with_fresh_names(body_of({make_node(origin, ordered(*node->as<Loop>()))}), names);
  return Body{{length.container(), end.container()},
              {assignment(origin, length, divisor), assignment(origin, end, given_end),
               make_node(origin, Branch{is_usual, around(origin, runs, schedule(make_node(origin, run))), otherwise})}};
}

Expr ceil_ratio(const Expr& a, const Expr& b) {
  const std::int64_t divisor = b.as_int().value_or(0);
  return divisor > 0 ? ceil_div(a, divisor) : fold(Op::FloorDiv, {a + b - 1, b});
}

Expr start_of_share(const Expr& number, const Expr& total, const Expr& shares) {
  return fold(Op::FloorDiv, {number * total, shares});
}

Chunks cut_into_chunks(const std::vector<Loop>& loops, const Expr& capacity, std::int64_t grain, std::int64_t alignment,
                       NameSupply& names) {
  Chunks chunks{.number = Expr::integer(0), .count = Expr::integer(1)};
  for (const Loop& loop : loops) {
    const bool is_last = &loop == &loops.back();
    const Expr trips = trip_count(loop);
    const Expr room = chunks.outer.empty() ? capacity : fold(Op::FloorDiv, {capacity, chunks.count});
    const Expr pieces = minimum(maximum(ceil_div(trips, is_last ? grain : 1), Expr::integer(0)), room);
    Expr length = ceil_ratio(trips, pieces);
    if (is_last && grain >= alignment) length = ceil_div(length, alignment) * alignment;

    chunks.outer.push_back(map_over(names.fresh(stem_of(loop.index) + "_chunk"), pieces));
    const Expr piece = index_of(chunks.outer.back());
    narrow_to_strip(chunks.inner.emplace_back(map_over(loop.index, loop.begin, loop.end, loop.step)), piece, length);
    chunks.number = chunks.number * pieces + piece;
    chunks.count = chunks.count * pieces;
  }
  return chunks;
}

}  // namespace sdfuse::core
