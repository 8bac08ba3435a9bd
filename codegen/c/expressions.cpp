#include "codegen/c/expressions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "codegen/c/writer.h"
#include "graph/algebra.h"
#include "graph/container.h"
#include "graph/extremes.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core {
namespace {

// C's levels, loosest first. All that -Wparentheses would question shares the level Loose.
enum class Precedence : std::uint8_t { Conditional, Loose, Or, And, Comparison, Sum, Product, Unary, Primary };

constexpr std::int64_t kLargestUnrolledPower = 1024;

bool fits_int(std::int64_t value) { return std::abs(static_cast<double>(value)) <= std::numeric_limits<int>::max(); }

std::string real_literal(double value, Type type) {
  const char* sign = std::signbit(value) ? "-" : "";
  const char* suffix = type == Type::F32 ? "f" : "";
  if (std::isnan(value)) return fmt::format("{}__builtin_nan{}(\"\")", sign, suffix);
  if (std::isinf(value)) return fmt::format("{}__builtin_huge_val{}()", sign, suffix);
  // The shortest digits that read back as the same value.
  const std::string digits =
      type == Type::F32 ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0" : "") + suffix;
}

// A hash's multiplier marks arithmetic that is meant to wrap, wherever it stands.
// Sums of limits have room, but estimates also multiply them.
bool has_large_constant(const Expr& expr) {
  if (limited_operand(expr)) return false;
  if (expr.is(Op::Mul) && has_limit(expr)) return true;
  return !fits_int(expr.as_int().value_or(0)) || std::ranges::any_of(expr.operands(), has_large_constant);
}

bool is_index_operation(Op op) {
  return op == Op::Neg || (op >= Op::Add && op <= Op::Mod) || op == Op::Min || op == Op::Max;
}

// `i64(x) // 7` on a 32-bit `x`, in the type of `x`: no vector unit divides 64 bits, and a GPU takes long to.
Expr narrow_division(const Expr& expr) {
  if ((!expr.is(Op::FloorDiv) && !expr.is(Op::Mod)) || expr.type() != Type::I64 || !expr.operand(0).is(Op::Cast))
    return {};
  const Expr& dividend = expr.operand(0).operand(0);
  const std::int64_t divisor = expr.operand(1).as_int().value_or(0);
  if (!is_integer(dividend.type()) || size_of(dividend.type()) > 4 || divisor <= 0 || !fits_int(divisor)) return {};
  const Type type = dividend.type() == Type::U32 ? Type::U32 : Type::I32;
  return Expr::make(expr.op(), {converted(type, dividend), Expr::integer(divisor, type)});
}

// `high * extent + low`, if these are the leading digits of one number: `j` for `j // W` and `j % W`, and `j // W` for
// `j // (H * W)` and `j // W % H`. The extent is positive, since the access runs.
Expr joined_digits(const Expr& high, const Expr& extent, const Expr& low) {
  if (!low.is(Op::Mod) || low.operand(1) != extent) return {};
  const Expr& number = low.operand(0);
  const bool is_its_start =
      high == fold(Op::FloorDiv, {number, extent}) ||
      (number.is(Op::FloorDiv) && high == fold(Op::FloorDiv, {number.operand(0), number.operand(1) * extent}));
  return is_its_start ? number : Expr();
}

// Horner's form for dense arrays, which keeps the source's subscripts recognisable.
Expr flat_offset(const Expr& load) {
  const Container& container = *load.container();
  const auto is = [](const Expr& expr, std::int64_t value) { return expr.as_int() == value; };
  const auto times = [&](const Expr& a, const Expr& b) {
    if (is(b, 1)) return a;
    return a.as_int() && (b.as_int() || is(a, 0) || is(a, 1)) ? a * b : Expr::make(Op::Mul, {a, b});
  };
  const auto plus = [&](const Expr& a, const Expr& b) {
    if (is(a, 0) || is(b, 0)) return is(a, 0) ? b : a;
    return a.as_int() && b.as_int() ? a + b : Expr::make(Op::Add, {a, b});
  };
  Expr offset = Expr::integer(0);
  for (std::size_t d = 0; d < container.rank(); ++d) {
    if (Expr whole = container.strides.empty() ? joined_digits(offset, container.shape[d], load.operand(d)) : Expr()) {
      offset = std::move(whole);
      continue;
    }
    offset = container.strides.empty() ? plus(times(offset, container.shape[d]), load.operand(d))
                                       : plus(offset, times(load.operand(d), container.strides[d]));
  }
  return offset;
}

}  // namespace

struct ExprPrinter::Text {
  std::string code;
  Precedence precedence = Precedence::Primary;
  bool is_int = false;  ///< An I64 whose C type is only `int`.
  std::optional<std::int64_t> constant;

  std::string at_least(Precedence level) const { return precedence >= level ? code : "(" + code + ")"; }
  std::string above(Precedence level) const { return precedence > level ? code : "(" + code + ")"; }
  Text as(std::string_view type) const { return {fmt::format("{}({})", type, code)}; }
  Text prefixed(std::string_view op) const { return {std::string(op) + above(Precedence::Unary), Precedence::Unary}; }
  Text infix(std::string_view op, const Text& right, Precedence level) const {
    return {fmt::format("{} {} {}", at_least(level), op, right.above(level)), level};
  }
  Text bitwise(std::string_view op, const Text& right) const {
    return {fmt::format("{} {} {}", at_least(Precedence::Unary), op, right.at_least(Precedence::Unary)),
            Precedence::Loose};
  }
  Text arithmetic(Op op, const Text& right) const {
    return infix(info(op).spelling, right, op == Op::Add || op == Op::Sub ? Precedence::Sum : Precedence::Product);
  }
  static std::string list(const std::vector<Text>& texts) {
    std::vector<std::string> parts;
    parts.reserve(texts.size());
    for (const Text& text : texts) parts.push_back(text.code);
    return joined(parts);
  }
};

std::string_view c_type(Type type) {
  constexpr auto kNames = std::to_array<std::string_view>({"bool", "int8_t", "int16_t", "int32_t", "int64_t", "uint8_t",
                                                           "uint16_t", "uint32_t", "uint64_t", "float", "double"});
  return kNames[static_cast<std::size_t>(type)];
}

std::string c_literal(Value value) {
  const Type type = value.type();
  if (type == Type::Bool) return value.as_bool() ? "true" : "false";
  if (is_float(type)) return real_literal(value.as_real(), type);
  if (type == Type::U64) return fmt::format("uint64_t({}u)", value.bits());
  if (type == Type::U32) return fmt::format("{}u", value.bits());
  // The most negative value is no literal, since its magnitude does not fit.
  if (size_of(type) >= 4 && value == Value::lowest(type)) return fmt::format("({} - 1)", value.as_int() + 1);
  return std::to_string(value.as_int());
}

std::string c_function(Op op, Type type) {
  std::string name(info(op).spelling);
  if (op == Op::Abs) name = "fabs";
  if (op == Op::Round) name = "nearbyint";
  return type == Type::F32 ? name + "f" : name;
}

bool is_pointer(const Container& container) {
  if (!container.is_scalar()) return true;
  if (container.is_argument()) return container.may_change();
  return container.space == Space::Global || container.space == Space::Shared;
}

std::string ExprPrinter::value(const Expr& expr) { return print(expr, Position::Value).code; }

std::string ExprPrinter::index(const Expr& expr) { return print(expr, Position::Index).at_least(Precedence::Sum); }

std::string ExprPrinter::offset(const Expr& load) { return index(flat_offset(load)); }

std::string ExprPrinter::address(const Expr& load) {
  if (!is_pointer(*load.container())) return "&" + names_[load.name()];
  return flat_offset(load).as_int() == 0 ? names_[load.name()] : "&" + print_load(load).code;
}

std::string ExprPrinter::combine(Op op, Type type, const std::string& a, const std::string& b) {
  return apply(op, type, {{a}, {b}}, Position::Value).code;
}

ExprPrinter::Text ExprPrinter::print(const Expr& expr, Position context) {
  if (override_) {
    if (auto code = override_(expr)) return {std::move(*code)};
  }
  switch (expr.op()) {
    case Op::Constant: {
      const std::string code = c_literal(expr.value());
      const bool is_int = expr.type() == Type::I64 && fits_int(expr.value().as_int());
      return {code, code.front() == '-' ? Precedence::Unary : Precedence::Primary, is_int, expr.as_int()};
    }
    case Op::Variable: return {expr == thread_capacity() ? "sdf_threads()" : names_[expr.name()]};
    case Op::Load: return print_load(expr);
    case Op::Cast: return print_cast(expr);
    case Op::Select: return print_select(expr, context);
    default: break;
  }
  if (const Expr operand = limited_operand(expr)) {
    return call(Helper::Clamp, c_type(Type::I64), {print(operand, Position::Value)});
  }
  if (is_comparison(expr.op())) return print_comparison(expr);
  if (is_math_function(expr.op()) && math_printer_) return {math_printer_(expr)};
  if (const Expr narrow = narrow_division(expr)) return print_cast(Expr::cast(expr.type(), narrow));
  const bool hides_data = (expr.is(Op::FloorDiv) || expr.is(Op::Mod)) && expr.has_load();
  if (context == Position::Index &&
      (expr.type() != Type::I64 || !is_index_operation(expr.op()) || hides_data || has_large_constant(expr))) {
    context = Position::Value;
  }
  std::vector<Text> operands;
  for (const Expr& operand : expr.operands()) operands.push_back(print(operand, context));
  return apply(expr.op(), expr.type(), operands, context);
}

ExprPrinter::Text ExprPrinter::print_load(const Expr& load) {
  const std::string& name = names_[load.name()];
  if (!is_pointer(*load.container())) return {name};
  return {fmt::format("{}[{}]", name, print(flat_offset(load), Position::Index).code)};
}

ExprPrinter::Text ExprPrinter::print_cast(const Expr& cast) {
  const Text operand = print(cast.operand(0), Position::Value);
  if (in_vector_loop_ && cast.operand(0).type() == Type::I64 && is_float(cast.type())) {
    return call(Helper::Real, c_type(cast.type()), {operand});
  }
  if (in_vector_loop_ && is_float(cast.operand(0).type()) && cast.type() == Type::I64) {
    return call(Helper::Whole, c_type(cast.type()), {operand});
  }
  if (cast.type() != Type::Bool) return operand.as(c_type(cast.type()));
  return {operand.above(Precedence::Comparison) + " != 0", Precedence::Comparison};
}

ExprPrinter::Text ExprPrinter::print_select(const Expr& select, Position context) {
  const Text condition = print(select.operand(0), Position::Value);
  const Text then = print(select.operand(1), context);
  const Text otherwise = print(select.operand(2), context);
  return {fmt::format("{} ? {} : {}", condition.above(Precedence::Loose), then.above(Precedence::Conditional),
                      otherwise.above(Precedence::Conditional)),
          Precedence::Conditional, then.is_int && otherwise.is_int};
}

ExprPrinter::Text ExprPrinter::print_comparison(const Expr& comparison) {
  const Position context = comparison.has_load() ? Position::Value : Position::Index;
  const auto side = [&](std::size_t position) {
    const Text text = print(comparison.operand(position), context);
    return text.code.front() == '!' ? "(" + text.code + ")" : text.above(Precedence::Comparison);
  };
  const std::string left = side(0);
  return {fmt::format("{} {} {}", left, info(comparison.op()).spelling, side(1)), Precedence::Comparison};
}

ExprPrinter::Text ExprPrinter::call(Helper helper, std::string_view type, const std::vector<Text>& operands) {
  return {fmt::format("{}<{}>({})", helpers_.use(helper), type, Text::list(operands))};
}

ExprPrinter::Text ExprPrinter::apply(Op op, Type type, const std::vector<Text>& operands, Position context) {
  const Text& a = operands.front();
  const Text& b = operands.back();
  const std::string_view type_name = context == Position::Index ? index_type() : c_type(type);
  switch (op) {
    case Op::Not: return a.prefixed("!");
    case Op::And: return a.infix("&&", b, Precedence::And);
    case Op::Or: {
      const std::string left = a.precedence == Precedence::Or ? a.code : a.above(Precedence::And);
      return {left + " || " + b.above(Precedence::And), Precedence::Or};
    }
    case Op::Min: return call(Helper::Min, type_name, operands);
    case Op::Max: return call(Helper::Max, type_name, operands);
    default: break;
  }
  return is_float(type) ? apply_to_floats(op, type, operands) : apply_to_integers(op, type, operands, context);
}

ExprPrinter::Text ExprPrinter::apply_to_floats(Op op, Type type, const std::vector<Text>& operands) {
  const Text& a = operands.front();
  const Text& b = operands.back();
  switch (op) {
    case Op::Neg: return a.prefixed("-");
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Div: return a.arithmetic(op, b);
    case Op::FMin:
    case Op::FMax:
      math_functions_.insert({{Op::CopySign, Type::F32}, {Op::CopySign, Type::F64}});
      return call(op == Op::FMin ? Helper::FMin : Helper::FMax, c_type(type), operands);
    case Op::FloorDiv:
    case Op::Mod:
      math_functions_.insert({{Op::CopySign, Type::F64}, {Op::Fmod, Type::F64}, {Op::Round, Type::F64}});
      return call(op == Op::Mod ? Helper::RealMod : Helper::RealFloorDiv, c_type(type), operands);
    case Op::PowInt: {
      if (!b.constant || *b.constant == 0 || *b.constant > kLargestUnrolledPower ||
          *b.constant < -kLargestUnrolledPower) {
        return call(Helper::RealPower, c_type(type), operands);
      }
      const Text power = call(Helper::Raise, fmt::format("{}, {}", c_type(type), std::abs(*b.constant)), {a});
      return *b.constant > 0 ? power : Text{real_literal(1, type)}.arithmetic(Op::Div, power);
    }
    default: break;
  }
  math_functions_.emplace(op, type);
  return {fmt::format("{}({})", c_function(op, type), Text::list(operands))};
}

ExprPrinter::Text ExprPrinter::apply_to_integers(Op op, Type type, const std::vector<Text>& operands,
                                                 Position context) {
  const bool is_index = context == Position::Index;
  const std::string_view type_name = is_index ? index_type() : c_type(type);
  const Text& b = operands.back();
  const Text a = operands.front().is_int && b.is_int ? operands.front().as(type_name) : operands.front();
  // C wraps unsigned arithmetic, unless it first promotes the operands to int.
  const bool is_plain = is_index || type == Type::U32 || type == Type::U64;
  const auto narrowed = [&](const Text& text) { return size_of(type) < 4 ? text.as(type_name) : text; };
  const auto divisor = static_cast<std::uint64_t>(std::max<std::int64_t>(b.constant.value_or(0), 0));
  switch (op) {
    case Op::Add: return is_plain ? a.arithmetic(op, b) : call(Helper::Add, type_name, operands);
    case Op::Sub: return is_plain ? a.arithmetic(op, b) : call(Helper::Sub, type_name, operands);
    case Op::Mul: return is_plain ? a.arithmetic(op, b) : call(Helper::Mul, type_name, operands);
    case Op::Neg: return is_index ? a.prefixed("-") : call(Helper::Neg, type_name, operands);
    case Op::Abs: return is_signed(type) ? call(Helper::Abs, type_name, operands) : a;
    case Op::FloorDiv:
      if (!std::has_single_bit(divisor)) return call(Helper::FloorDiv, type_name, operands);
      return a.bitwise(">>", {std::to_string(std::countr_zero(divisor))});
    case Op::Mod:
      if (!std::has_single_bit(divisor)) return call(Helper::Mod, type_name, operands);
      return a.bitwise("&", {std::to_string(divisor - 1)});
    case Op::PowInt: return call(Helper::Power, type_name, operands);
    case Op::Shl: return call(Helper::Shl, type_name, operands);
    case Op::Shr: return call(Helper::Shr, type_name, operands);
    case Op::BitNot: return narrowed(a.prefixed("~"));
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: {
      // GCC suspects a typing error in `!a & b`.
      const Text left = a.code.front() == '!' ? a.as(type_name) : a;
      return narrowed(left.bitwise(info(op).spelling, b));
    }
    default: throw InternalError(fmt::format("'{}' applied to {}", info(op).spelling, name_of(type)));
  }
}

}  // namespace sdfuse::core
