#include "passes/bounds.h"

#include <algorithm>

#include "analysis/analyses.h"
#include "analysis/instance.h"

namespace sdfuse::core {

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

bool is_bound_like(const Expr& expr) { return is_fixed_input(expr) && !has_array_load(expr); }

bool has_array_load(const Expr& expr) {
  return expr.has_load() &&
         any_part(expr, [](const Expr& part) { return part.is(Op::Load) && !part.operands().empty(); });
}

}  // namespace sdfuse::core
