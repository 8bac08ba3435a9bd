#include <algorithm>
#include <array>

#include "graph/algebra.h"
#include "graph/error.h"
#include "io/dace/format/sdfg.h"
#include "io/dace/import/expressions.h"
#include "io/lower/complex.h"
#include "io/text/expr_parser.h"

namespace sdfuse::core::dace {
namespace {

struct Definition {
  std::string_view name;
  std::size_t arity;
  std::string_view text;  ///< In the text form, in terms of a, b and c.
};

constexpr auto kDefinitions = std::to_array<Definition>({
    {"Abs", 1, "abs(a)"},
    {"And", 2, "a and b"},
    {"Eq", 2, "a == b"},
    {"Ge", 2, "a >= b"},
    {"Gt", 2, "a > b"},
    {"IfExpr", 3, "b if a else c"},
    {"Is", 2, "a == b"},
    {"IsNot", 2, "a != b"},
    {"Le", 2, "a <= b"},
    {"Lt", 2, "a < b"},
    {"Modulo", 2, "a % b"},
    {"Modulo_float", 2, "a % b"},
    {"Ne", 2, "a != b"},
    {"Not", 1, "not a"},
    {"Or", 2, "a or b"},
    {"Rational", 2, "a / b"},
    {"SymExpr", 2, "a"},  // The second operand is an approximation.
    {"AND", 2, "a and b"},
    {"OR", 2, "a or b"},
    {"FtnModulo", 2, "a % b"},
    {"PyMod", 2, "a % b"},
    {"bitwise_and", 2, "a & b"},
    {"bitwise_clear", 2, "a & ~(1 << b)"},
    {"bitwise_extract", 3, "(a >> b) & ~(-1 << c)"},
    {"bitwise_invert", 1, "~a"},
    {"bitwise_or", 2, "a | b"},
    {"bitwise_set", 2, "a | 1 << b"},
    {"bitwise_test", 2, "a >> b & 1"},
    {"bitwise_xor", 2, "a ^ b"},
    {"ceiling", 1, "ceil(a)"},
    {"conj", 1, "a"},
    {"conjugate", 1, "a"},
    {"deg2rad", 1, "a * 0.017453292519943295"},
    {"fabs", 1, "abs(a)"},
    // Fortran's EXPONENT. The logarithm may be off by one next to a power of two.
    {"frexp", 1,
     "0 if a == 0 else i32(floor(log2(abs(f64(a))))) + i32(abs(a) >= exp2(floor(log2(abs(f64(a))))))"
     " + i32(abs(a) >= exp2(floor(log2(abs(f64(a)))) + 1))"},
    {"ftn_modulo", 2, "a % b"},
    {"gamma", 1, "tgamma(a)"},
    {"heaviside", 2, "0.0 if a < 0 else 1.0 if a > 0 else b if a == 0 else a"},
    {"ifloor", 1, "i64(floor(a))"},
    {"im", 1, "0"},
    {"imag", 1, "0"},
    {"int_ceil", 2, "(a + b - (1 if b > 0 else -1)) // b"},
    {"isfinite", 1, "a - a == 0"},
    {"isinf", 1, "a == a and a - a != 0"},
    {"isnan", 1, "a != a"},
    // In three steps, since one power of two cannot span all exponents. Only the last can round.
    {"ldexp", 2,
     "f64(a) * 2.0 ** max(min(i64(b) - max(min(i64(b), 2046), -2044), 1023), -1022)"
     " * 2.0 ** (max(min(i64(b), 2046), -2044) - max(min(i64(b), 1023), -1022)) * 2.0 ** max(min(i64(b), 1023), "
     "-1022)"},
    {"left_shift", 2, "a << b"},
    {"loggamma", 1, "lgamma(a)"},
    {"nearbyint", 1, "round(a)"},
    {"np_float_pow", 2, "f64(a) ** f64(b)"},
    {"py_floor", 2, "a // b"},
    {"py_mod", 2, "a % b"},
    {"rad2deg", 1, "a * 57.29577951308232"},
    {"re", 1, "a"},
    {"real", 1, "a"},
    {"reciprocal", 1, "1 / a"},
    {"right_shift", 2, "a >> b"},
    {"rint", 1, "round(a)"},
    {"sgn", 1, "1 if a > 0 else -1 if a < 0 else 0"},
    {"sign", 1, "1 if a > 0 else -1 if a < 0 else a"},
    {"sign_numpy_2", 1, "1 if a > 0 else -1 if a < 0 else a"},
    {"signbit", 1, "copysign(1.0, a) < 0"},
});

Operand by_definition(std::string_view text, const std::vector<Operand>& arguments) {
  const auto argument = [&](const std::string& letter, const std::vector<Expr>&) { return arguments[letter[0] - 'a']; };
  return within_limits(parse_operand(text, {argument}));
}

constexpr std::string_view kRoundAway = "a + copysign(0.5, a) if abs(a - trunc(a)) == 0.5 else round(a)";

bool are_integers(const std::vector<Operand>& operands) {
  return std::ranges::none_of(operands, [](const Operand& x) { return x.imaginary || is_float(x.expr.type()); });
}

bool are_unsigned(const std::vector<Operand>& operands) {
  return std::ranges::all_of(operands, [](const Operand& operand) {
    return is_unsigned(operand.expr.type()) || operand.expr.as_int().value_or(-1) >= 0;
  });
}

/// With the sign of the dividend.
Operand truncated_remainder(const std::vector<Operand>& operands) {
  if (!are_integers(operands)) return by_definition("fmod(a, b)", operands);
  if (are_unsigned(operands)) return by_definition("a % b", operands);
  return by_definition("a - c * b", {operands[0], operands[1], truncated_quotient(operands[0], operands[1])});
}

Operand remainder_by(Meaning meaning, const std::vector<Operand>& operands) {
  const bool rounds_down = are_unsigned(operands) || is_pythons(meaning, "the remainder of a negative number");
  return rounds_down ? apply_operator(Op::Mod, operands) : truncated_remainder(operands);
}

Operand power_by(Meaning meaning, const std::vector<Operand>& operands) {
  if (!are_integers(operands) || are_unsigned({operands[1]}) || is_pythons(meaning, "a negative power of an integer"))
    return apply_operator(Op::PowInt, operands);
  return by_definition("a ** abs(b) if b >= 0 or abs(a) == 1 else 0", operands);
}

/// Fortran's SIGN: the size of the first operand with the sign of the second.
Operand with_sign(const std::vector<Operand>& operands) {
  return by_definition(are_integers({operands[0]}) ? "abs(a) if b >= 0 else -abs(a)" : "copysign(a, b)", operands);
}

/// The functions of two operands whose formula depends on those, or on the dialect.
std::optional<Operand> call_binary(const Dialect& dialect, const std::string& name,
                                   const std::vector<Operand>& arguments) {
  constexpr auto kTruncating =
      std::to_array<std::string_view>({"CMod", "FtnMod", "Mod_float", "c_mod", "cpp_mod", "ftn_mod"});
  if (std::ranges::count(kTruncating, name) > 0) return truncated_remainder(arguments);
  if (name == "fmod" && dialect.fmod_rounds_down) return apply_operator(Op::Mod, arguments);
  if (name == "int_floor") {
    if (is_pythons(dialect.int_floor, "the rounding of a quotient")) return apply_operator(Op::FloorDiv, arguments);
    return are_integers(arguments) ? truncated_quotient(arguments[0], arguments[1])
                                   : apply_operator(Op::Div, arguments);
  }
  if (name == "Mod") return remainder_by(dialect.mod, arguments);
  if (name == "pow" || name == "ipow") return power_by(dialect.power, arguments);
  if (name == "sign" || name == "dace_sign") return with_sign(arguments);
  // Fortran's shift to the right would need the width of a type that the import has widened.
  if (name == "bitwise_shift" && simplify(arguments[1].expr).as_int() >= 0) return by_definition("a << b", arguments);
  return std::nullopt;
}

/// Likewise of one.
std::optional<Operand> call_unary(const Dialect& dialect, const std::string& name, const Operand& argument) {
  if (name == "round" || name == "ROUND") {
    if (are_integers({argument})) return argument;
    return by_definition(is_pythons(dialect.halves, "the rounding of halves") ? "round(a)" : kRoundAway, {argument});
  }
  if (name == "iround") return Operand{coerced(Type::I32, by_definition(kRoundAway, {argument}))};
  if (name == "float")
    return Operand{coerced(is_pythons(dialect.real_cast, "the size of a float") ? Type::F64 : Type::F32, argument)};
  // DaCe passes a call through to C++, so a type's name in either language is a cast.
  const std::optional<Type> type = dace_type(name.ends_with("_t") ? name.substr(0, name.size() - 2) : name);
  return type ? std::optional(Operand{coerced(*type, argument)}) : std::nullopt;
}

bool is_known_module(std::string_view prefix) {
  return prefix.empty() || prefix == "dace." || prefix == "math." || prefix == "dace.math." || prefix == "numpy." ||
         prefix == "np.";
}

}  // namespace

Operand truncated_quotient(const Operand& a, const Operand& b) {
  // Negating an operand instead would overflow for the least integer.
  const bool is_plain = are_unsigned({a, b});
  return by_definition(is_plain ? "a // b" : "(a + ((0 if a < 0 else b + 1) if b < 0 else b - 1 if a < 0 else 0)) // b",
                       {a, b});
}

Operand apply_in(const Dialect& dialect, Op op, std::vector<Operand> operands) {
  if (op >= Op::BitNot && op <= Op::Shr) {
    for (Operand& operand : operands) {  // Python's math.floor and math.ceil give integers.
      if (operand.expr.is(Op::Floor) || operand.expr.is(Op::Ceil)) operand = {coerced(Type::I64, operand)};
    }
  }
  if (op == Op::Mod) return remainder_by(dialect.percent, operands);
  if (op == Op::PowInt) return power_by(dialect.power, operands);
  if (op == Op::Div && are_integers(operands) && !is_pythons(dialect.quotient, "the quotient of two integers"))
    return truncated_quotient(operands[0], operands[1]);
  return apply_operator(op, std::move(operands));
}

std::optional<Operand> call_function(const Dialect& dialect, const std::string& function,
                                     const std::vector<Operand>& arguments) {
  const std::size_t name_start = function.rfind('.') + 1;
  if (!is_known_module(function.substr(0, name_start))) refuse("the function '" + function + "'");
  // DaCe 2 marks with underscores what the source wrote as an operator.
  const std::string name = function.substr(function.starts_with("__") ? 2 : name_start);
  if (function == "__int_floor") return apply_operator(Op::FloorDiv, arguments);
  if (auto complex = call_complex(name, arguments)) return within_limits(*complex);
  if (auto result = arguments.size() == 1 ? call_unary(dialect, name, arguments[0]) : std::nullopt) return result;
  if (auto result = arguments.size() == 2 ? call_binary(dialect, name, arguments) : std::nullopt) return result;
  for (const Definition& definition : kDefinitions) {
    if (definition.name == name && definition.arity == arguments.size())
      return by_definition(definition.text, arguments);
  }
  std::optional<Operand> result = call_builtin(name == "Min" ? "min" : name == "Max" ? "max" : name, arguments);
  if (!result) refuse("the function '" + function + "'");
  return within_limits(*result);
}

}  // namespace sdfuse::core::dace
