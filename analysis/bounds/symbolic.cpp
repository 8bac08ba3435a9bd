#include "analysis/bounds/symbolic.h"

#include <algorithm>
#include <limits>

#include "analysis/analyses.h"
#include "analysis/bounds/signs.h"
#include "analysis/instance.h"
#include "graph/extremes.h"
#include "graph/kinds.h"
#include "graph/linear.h"

namespace sdfuse::core {
namespace {

// Symbols may be defined in terms of each other, also in a circle.
constexpr int kMostSubstitutions = 32;
// Each of those may branch.
constexpr int kMostSteps = 10'000;

constexpr int kMostSplits = 4;

// Tries each arm of a min that is added, or of a max that is subtracted.
Expr upper_bound(const LinearForm& form, const IsKnown& is_known, int splits_left = kMostSplits) {
  if (std::ranges::all_of(form.terms, is_known, &LinearForm::Term::atom)) return form.to_expr();
  const auto choice = std::ranges::find_if(form.terms, [&](const LinearForm::Term& term) {
    return term.atom.is(term.coefficient > 0 ? Op::Min : Op::Max) && !is_known(term.atom);
  });
  if (choice == form.terms.end() || splits_left == 0) return {};
  Expr best;
  for (const Expr& arm : flatten(choice->atom.op(), choice->atom)) {
    LinearForm chosen = form;
    chosen.add({.terms = {*choice}}, -1);
    chosen.add(LinearForm::of(arm), choice->coefficient);
    if (const Expr bound = upper_bound(chosen, is_known, splits_left - 1)) best = best ? minimum(best, bound) : bound;
  }
  return best;
}

LinearForm span_of(const Loop& loop) {
  return LinearForm::of(loop.step > 0 ? loop.end - loop.begin : loop.begin - loop.end);
}

double most_statements(const Node& node) {
  constexpr double kUnbounded = std::numeric_limits<double>::infinity();
  double inner = 0;
  for (const Body* body : bodies_of(node)) {
    for (const NodePtr& child : body->nodes) inner += most_statements(*child);
  }
  if (const auto* loop = node.as<Loop>()) {
    const auto trips = most_trips(*loop);
    return trips ? std::max(static_cast<double>(*trips), 1.0) * inner : kUnbounded;
  }
  return is_loop(node) ? kUnbounded : std::max(inner, 1.0);
}

}  // namespace

Interval interval_of(const Loop& loop) {
  return loop.step > 0 ? Interval{loop.begin, loop.end} : Interval{loop.end + 1, loop.begin + 1};
}

Interval moved(const Interval& interval, int sign, const Expr& shift) {
  // Into minima and maxima, where later ones can find what they have in common.
  const auto move = [&](const auto& self, const Expr& bound) -> Expr {
    if ((!bound.is(Op::Min) && !bound.is(Op::Max)) || limited_operand(bound))
      return sign > 0 ? bound + shift : shift - bound + 1;
    return fold(bound.is(Op::Min) == (sign > 0) ? Op::Min : Op::Max,
                {self(self, bound.operand(0)), self(self, bound.operand(1))});
  };
  if (sign > 0 && shift.as_int() == 0) return interval;
  return {move(move, sign > 0 ? interval.low : interval.high), move(move, sign > 0 ? interval.high : interval.low)};
}

std::optional<std::int64_t> most_span(const Loop& loop) {
  const Expr span = upper_bound(span_of(loop), [](const Expr&) { return false; });
  return span ? span.as_int() : std::nullopt;
}

Expr most_trips_in(const Loop& loop, const IsKnown& is_known) {
  const Expr span = upper_bound(span_of(loop), is_known);
  return span ? ceil_div(span, std::abs(loop.step)) : span;
}

std::optional<std::int64_t> most_trips(const Loop& loop) {
  const auto span = most_span(loop);
  if (!span) return std::nullopt;
  return *span <= 0 ? 0 : (*span - 1) / std::abs(loop.step) + 1;
}

bool runs_at_most(const Node& node, std::int64_t limit) { return most_statements(node) <= static_cast<double>(limit); }

Expr extreme_in(const Loop& loop, const Expr& expr, bool greatest, const Signs* signs) {
  if (!mentions(expr, loop.index)) return expr;
  const std::optional<Slope> line = slope_in(expr, loop.index);
  if (!line) return {};
  const auto is_nonnegative = [&](const Expr& slope) {
    return slope.as_int() ? slope.as_int() >= 0 : signs != nullptr && signs->is_nonnegative(slope);
  };
  const bool rises = is_nonnegative(line->slope);
  if (!rises && !is_nonnegative(-line->slope)) return {};
  const bool at_end = greatest == (rises == (loop.step > 0));
  return line->slope * (at_end ? loop.end - (loop.step > 0 ? 1 : -1) : loop.begin) + line->rest;
}

Expr BoundSearch::bound(const Expr& expr, bool upper) {
  if (is_known_(expr)) return expr;
  if (depth_ > kMostSubstitutions || ++steps_ > kMostSteps || expr.type() != Type::I64) return {};
  // Innermost first, so that `j - i` with `j < i + 4` cancels.
  const auto loop =
      std::find_if(loops_.rbegin(), loops_.rend(), [&](const Loop* each) { return mentions(expr, each->index); });
  const Expr extreme = loop != loops_.rend() ? extreme_in(**loop, expr, upper) : Expr();
  ++depth_;
  Expr result = extreme ? bound(extreme, upper) : bound_sum(expr, upper);
  --depth_;
  return result;
}

Expr BoundSearch::bound_sum(const Expr& sum, bool upper) {
  const LinearForm form = LinearForm::of(sum);
  Expr result = Expr::integer(form.constant);
  for (const auto& [atom, coefficient] : form.terms) {
    const Expr part = atom.is(Op::Variable) && atom == sum ? Expr() : bound_atom(atom, (coefficient > 0) == upper);
    if (!part) return {};
    result = result + part * coefficient;
  }
  return result;
}

Expr BoundSearch::bound_atom(const Expr& atom, bool upper) {
  if (is_known_(atom) || atom.is(Op::Variable)) return bound(atom, upper);
  if (atom.is(Op::Min) || atom.is(Op::Max)) {
    const Expr a = bound(atom.operand(0), upper);
    const Expr b = bound(atom.operand(1), upper);
    if (a && b) return fold(atom.op(), {a, b});
    if (atom.is(Op::Min) != upper) return {};
    return a ? a : b;
  }
  if (atom.is(Op::FloorDiv) && atom.operand(1).as_int() > 0) {
    const Expr dividend = bound(atom.operand(0), upper);
    return dividend ? fold(Op::FloorDiv, {dividend, atom.operand(1)}) : dividend;
  }
  return bound_data_(*this, atom, upper);
}

Expr in_extent(const Expr& memlet, std::size_t dim) {
  const Expr& subscript = memlet.operand(dim);
  return both(at_least(subscript, Expr::integer(0)), less(subscript, memlet.container()->shape[dim]));
}

Expr simplify_condition(Solver& solver, const Facts& facts, const Expr& condition) {
  Facts known;
  Expr result = Expr::boolean(true);
  for (const Expr& conjunct : flatten(Op::And, condition)) {
    if (constrains_indices(conjunct) && is_fixed_input(conjunct)) {
      if (known.empty()) known = facts;
      if (solver.proves(known, conjunct)) continue;
      known.push_back(conjunct);
      if (solver.is_impossible(known)) return Expr::boolean(false);
    }
    result = both(result, conjunct);
  }
  return result;
}

Expr simplify_extreme(Solver& solver, const Facts& facts, const Expr& bound) {
  if ((!bound.is(Op::Min) && !bound.is(Op::Max)) || !is_fixed_input(bound)) return bound;
  const auto hides = [&](const Expr& a, const Expr& b) {
    // A loop may later move outside those that give the facts, and must still end there.
    if (has_limit(a) && !has_limit(b)) return false;
    const Expr claim = bound.is(Op::Min) ? at_most(a, b) : at_least(a, b);
    return constrains_indices(claim) && solver.proves(facts, claim);
  };
  std::vector<Expr> kept;
  for (const Expr& operand : flatten(bound.op(), bound)) {
    if (std::ranges::any_of(kept, [&](const Expr& other) { return hides(other, operand); })) continue;
    std::erase_if(kept, [&](const Expr& other) { return hides(operand, other); });
    kept.push_back(operand);
  }
  Expr result = kept.front();
  for (const Expr& operand : kept) result = fold(bound.op(), {result, operand});
  return result;
}

Expr unwrapped(const Expr& expr, const Facts& facts, Solver& solver) {
  if (!expr.is(Op::Mod) || expr.has_load()) return expr;
  const Expr& a = expr.operand(0);
  const Expr& b = expr.operand(1);
  for (const Expr& rest : {a, a - b, a + b}) {
    if (solver.proves(facts, both(at_least(rest, Expr::integer(0)), less(rest, b)))) return rest;
  }
  return expr;
}

}  // namespace sdfuse::core
