#include "graph/extremes.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/linear.h"

namespace sdfuse::core {

Expr limited(const Expr& value) {
  if (const auto constant = value.as_int()) return Expr::integer(std::clamp(*constant, -kIndexLimit, kIndexLimit));
  return Expr::make(Op::Max, {Expr::make(Op::Min, {value, Expr::integer(kIndexLimit)}), Expr::integer(-kIndexLimit)});
}

Expr limited_operand(const Expr& expr) {
  if (!expr.is(Op::Max) || expr.type() != Type::I64 || expr.operand(1).as_int() != -kIndexLimit) return {};
  const Expr& capped = expr.operand(0);
  return capped.is(Op::Min) && capped.operand(1).as_int() == kIndexLimit ? capped.operand(0) : Expr();
}

bool has_limit(const Expr& expr) {
  return any_part(expr, [](const Expr& part) { return static_cast<bool>(limited_operand(part)); });
}

bool follows_limit(const Expr& bound, bool upward) {
  return std::ranges::any_of(LinearForm::of(bound).terms, [&](const LinearForm::Term& term) {
    if (limited_operand(term.atom)) return true;
    if (!term.atom.is(Op::Min) && !term.atom.is(Op::Max)) return false;
    const bool rises = upward == (term.coefficient > 0);
    const auto follows = [&](const Expr& arm) { return follows_limit(arm, rises); };
    return term.atom.is(Op::Max) == rises ? std::ranges::any_of(term.atom.operands(), follows)
                                          : std::ranges::all_of(term.atom.operands(), follows);
  });
}

Expr wrapping(const Expr& value) { return Expr::cast(Type::I64, Expr::cast(Type::U64, value)); }

Expr wrapping_operand(const Expr& expr) {
  if (!expr.is(Op::Cast) || expr.type() != Type::I64) return {};
  const Expr& bits = expr.operand(0);
  return bits.is(Op::Cast) && bits.type() == Type::U64 && bits.operand(0).type() == Type::I64 ? bits.operand(0)
                                                                                              : Expr();
}

bool is_ring_operation(const Expr& expr) {
  return expr.type() == Type::I64 && (expr.is(Op::Add) || expr.is(Op::Sub) || expr.is(Op::Mul) || expr.is(Op::Neg));
}

Expr as_stored(const Expr& value) {
  return is_ring_operation(value) || (value.is(Op::Select) && value.type() == Type::I64) ? wrapping(value) : value;
}

}  // namespace sdfuse::core
