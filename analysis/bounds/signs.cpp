#include "analysis/bounds/signs.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/linear.h"

namespace sdfuse::core {

Signs Signs::inside(const Loop& loop) const {
  Signs result = *this;
  for (const Expr& fact : flatten(Op::And, in_range(loop, Expr::variable(loop.index)))) {
    if (!fact.has_load()) result.facts_.push_back(fact);
  }
  return result;
}

// The solver takes what is not linear for an unknown, so it is told the signs of those.
bool Signs::is_nonnegative(const Expr& expr) const {
  const auto holds = [&](const Expr& operand) { return is_nonnegative(operand); };
  Facts facts = facts_;
  const auto add_signs = [&](const auto& self, const Expr& sum) -> void {
    for (const auto& [atom, coefficient] : LinearForm::of(sum).terms) {
      const bool keeps_sign = atom.is(Op::Mul) || atom.is(Op::FloorDiv);
      if (atom.is(Op::Abs) || (atom.is(Op::Mod) && holds(atom.operand(1))) ||
          (keeps_sign && std::ranges::all_of(atom.operands(), holds))) {
        facts.push_back(at_least(atom, Expr::integer(0)));
      }
      if (!atom.is(Op::Min) && !atom.is(Op::Max)) continue;
      for (const Expr& operand : atom.operands()) self(self, operand);
    }
  };
  add_signs(add_signs, expr);
  return solver_->proves(std::move(facts), at_least(expr, Expr::integer(0)));
}

}  // namespace sdfuse::core
