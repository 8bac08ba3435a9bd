#include "io/dace/export/symbolic.h"

#include <algorithm>
#include <limits>

#include "graph/algebra.h"

namespace sdfuse::core::dace {
namespace {

bool fits_int(std::int64_t value) {
  return value > std::numeric_limits<std::int32_t>::min() && value <= std::numeric_limits<std::int32_t>::max();
}

}  // namespace

bool is_symbolic(const Expr& expr, const Signs& signs) {
  if (expr.is(Op::Constant)) return expr.type() == Type::I64 && fits_int(expr.value().as_int());
  if (!std::ranges::all_of(expr.operands(), [&](const Expr& operand) { return is_symbolic(operand, signs); }))
    return false;
  if (is_comparison(expr.op())) return expr.operand(0).type() == Type::I64;
  switch (expr.op()) {
    case Op::Variable:
    case Op::Not:
    case Op::And:
    case Op::Or:
    case Op::Neg:
    case Op::Abs:
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Min:
    case Op::Max: return true;
    case Op::FloorDiv:
    case Op::Mod: return signs.is_nonnegative(expr.operand(1) - 1);
    default: return false;
  }
}

}  // namespace sdfuse::core::dace
