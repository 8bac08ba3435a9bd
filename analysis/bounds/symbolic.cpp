#include "analysis/bounds/symbolic.h"

#include <algorithm>

#include <limits>
#include "analysis/analyses.h"
#include "analysis/instance.h"
#include "graph/extremes.h"
#include "graph/kinds.h"
#include "graph/linear.h"

namespace sdfuse::core {
namespace {

// Tries each arm of a min that is added, or of a max that is subtracted.
std::optional<std::int64_t> upper_bound(const LinearForm& form, int splits_left) {
  if (form.terms.empty()) return form.constant;
  const auto choice = std::ranges::find_if(
      form.terms, [](const auto& term) { return term.atom.is(term.coefficient > 0 ? Op::Min : Op::Max); });
  if (choice == form.terms.end() || splits_left == 0) return std::nullopt;
  std::optional<std::int64_t> best;
  for (const Expr& arm : flatten(choice->atom.op(), choice->atom)) {
    LinearForm chosen = form;
    chosen.add({.terms = {*choice}}, -1);
    chosen.add(LinearForm::of(arm), choice->coefficient);
    if (const auto bound = upper_bound(chosen, splits_left - 1)) best = std::min(*bound, best.value_or(*bound));
  }
  return best;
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
  constexpr int kMostSplits = 4;
  return upper_bound(LinearForm::of(loop.step > 0 ? loop.end - loop.begin : loop.begin - loop.end), kMostSplits);
}

std::optional<std::int64_t> most_trips(const Loop& loop) {
  const auto span = most_span(loop);
  if (!span) return std::nullopt;
  return *span <= 0 ? 0 : (*span - 1) / std::abs(loop.step) + 1;
}

bool runs_at_most(const Node& node, std::int64_t limit) { return most_statements(node) <= static_cast<double>(limit); }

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

}  // namespace sdfuse::core
