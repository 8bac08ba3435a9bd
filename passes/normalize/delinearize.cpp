#include <algorithm>

#include "analysis/bounds/division.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/normalize/normalize.h"
#include "passes/plan.h"

namespace sdfuse::core {
namespace {

// A constant period alone, as in a test for even indices, is no reason for a short inner loop.
bool is_reshaped(const Expr& expr, const Expr& remainder) {
  return any_part(expr, [&](const Expr& part) {
    return part.is(Op::Load) && !part.container()->is_argument() && std::ranges::count(part.operands(), remainder) > 0;
  });
}

/// The `N` of some `index % N` in the loop, where the loop runs over whole rows of that length.
Expr row_length(const Loop& loop, const Place& place, Solver& solver) {
  if (loop.step != 1 || loop.begin.as_int() != 0 || loop.end.has_load() || !loop.end.is(Op::Mul) ||
      breaks_out(loop.body))
    return {};
  const Expr index = Expr::variable(loop.index);
  Expr length;
  for_each_node(loop.body, [&](const Node& node) {
    for_each_expr(node, [&](const Expr& expr, Use) {
      for_each_part(expr, [&](const Expr& part) {
        if (length || !part.is(Op::Mod) || part.operand(0) != index) return;
        const Expr& divisor = part.operand(1);
        if (divisor.as_int() && !is_reshaped(expr, part)) return;
        const auto is_size = [&](const Expr& factor) {
          return solver.proves(place.facts, at_least(factor, Expr::integer(0)));
        };
        if (divisor.as_int() != 1 && exact_quotient(loop.end, divisor) &&
            std::ranges::all_of(flatten(Op::Mul, divisor), is_size))
          length = divisor;
      });
    });
  });
  return length;
}

Loop split(const Origin& origin, const Loop& flat, const Expr& length, NameSupply& names) {
  const Expr index = Expr::variable(flat.index);
  const Expr row = Expr::variable(names.fresh(flat.index));
  const Expr column = Expr::variable(names.fresh(flat.index));
  const auto without_division = [&](const Expr& part) {
    if ((!part.is(Op::Mod) && !part.is(Op::FloorDiv)) || part.operand(0) != index) return part;
    if (part.operand(1) == length) return part.is(Op::Mod) ? column : row;
    return part;
  };
  const Body body = rewrite_exprs(flat.body, [&](const Expr& expr) {
    return substitute(transform(expr, without_division), {{flat.index, row * length + column}});
  });
  const NodePtr inner = make_node(origin, Loop{flat.kind, column.name(), Expr::integer(0), length, 1, body});
  return {flat.kind, row.name(),        Expr::integer(0), exact_quotient(flat.end, length).value_or(Expr()),
          1,         {.nodes = {inner}}};
}

}  // namespace

Answer plan_delinearize(const Sequence& sequence, std::size_t position) {
  const Node& node = *sequence[position];
  const auto* loop = node.as<Loop>();
  if (loop == nullptr || is_scheduled(node)) return {};
  const Expr length = row_length(*loop, sequence.place, sequence.context.solver());
  if (!length || sequence.context.has_tree_order(node)) return {};
  return Plan{{Rule::Delinearize, "split " + describe(node) + " into rows and columns", {node.origin}},
              [=, origin = node.origin](Edits& edits) {
                edits.replace(position,
                              body_of({make_node(origin, split(origin, *loop, length, sequence.context.names()))}));
              }};
}

}  // namespace sdfuse::core
