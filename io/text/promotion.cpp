#include "io/text/promotion.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "graph/error.h"
#include "graph/print.h"

namespace sdfuse::core {
namespace {

bool holds(Type type, Value integer) {
  const Value narrowed = convert(integer, type);
  return narrowed.bits() == integer.bits() && (is_signed(type) == is_signed(integer.type()) || integer.as_int() >= 0);
}

// NumPy refuses an integer literal that the other type cannot hold; widening gives Python's answer instead.
bool adopts(const Operand& weak, Type type) {
  if (is_float(type)) return true;
  if (type == Type::Bool || is_float(weak.expr.type())) return false;
  return !weak.expr.is(Op::Constant) || holds(type, weak.expr.value());
}

Type common_type(const Operand& a, const Operand& b) {
  if (a.weak && !b.weak && adopts(a, b.expr.type())) return b.expr.type();
  if (b.weak && !a.weak && adopts(b, a.expr.type())) return a.expr.type();
  return promote(a.expr.type(), b.expr.type());
}

Type working_type(Op op, Type type) {
  switch (info(op).operands) {
    case OperandTypes::Bool: return Type::Bool;
    case OperandTypes::Float: return is_float(type) ? type : Type::F64;
    case OperandTypes::Number:
    case OperandTypes::Integer: return type == Type::Bool ? Type::I64 : type;
    case OperandTypes::Any:
    case OperandTypes::IntegerOrBool: break;
  }
  return type;
}

}  // namespace

void require_real(const Operand& operand) {
  if (operand.imaginary) throw Error("a complex number stands where a real one is needed");
}

Operand promoted(Op op, std::vector<Operand> operands) {
  std::ranges::for_each(operands, require_real);
  if (std::ssize(operands) != info(op).arity) {
    throw Error(fmt::format("'{}' takes {} operands, not {}", info(op).spelling, info(op).arity, operands.size()));
  }
  const Type last_type = operands.back().expr.type();
  if (op == Op::PowInt && is_float(last_type)) op = Op::Pow;
  if (op == Op::BitNot && last_type == Type::Bool) op = Op::Not;
  if (op >= Op::Floor && op <= Op::Round && !is_float(last_type)) return operands.back();

  // A condition and an integer exponent have types of their own.
  const auto peers = std::span(operands).subspan(op == Op::Select ? 1 : 0, op == Op::PowInt ? 1 : std::dynamic_extent);
  const Type type = working_type(op, common_type(peers.front(), peers.back()));
  std::vector<Expr> converted;
  if (op == Op::Select) converted.push_back(coerced(Type::Bool, operands.front()));
  for (const Operand& peer : peers) converted.push_back(coerced(type, peer));
  if (op == Op::PowInt) converted.push_back(as_index(operands.back()));

  Expr result = Expr::make(op, std::move(converted));
  const bool weak = result.type() != Type::Bool && std::ranges::all_of(peers, &Operand::weak);
  return {std::move(result), weak};
}

Expr coerced(Type type, const Operand& operand) {
  require_real(operand);
  if (operand.expr.type() == type) return operand.expr;
  if (operand.weak && operand.expr.is(Op::Constant)) return Expr::constant(convert(operand.expr.value(), type));
  return Expr::cast(type, operand.expr);
}

Expr as_index(const Operand& operand) {
  if (is_float(operand.expr.type())) {
    throw Error(
        fmt::format("'{}' is {}, where an integer is needed", to_string(operand.expr), name_of(operand.expr.type())));
  }
  return coerced(Type::I64, operand);
}

}  // namespace sdfuse::core
