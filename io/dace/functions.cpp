#include <array>

#include "graph/algebra.h"
#include "graph/error.h"
#include "io/dace/complex.h"
#include "io/dace/expressions.h"
#include "io/dace/sdfg.h"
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
    {"Le", 2, "a <= b"},
    {"Lt", 2, "a < b"},
    {"Mod", 2, "a % b"},
    {"Ne", 2, "a != b"},
    {"Not", 1, "not a"},
    {"Or", 2, "a or b"},
    {"AND", 2, "a and b"},
    {"OR", 2, "a or b"},
    {"FtnModulo", 2, "a % b"},
    {"PyMod", 2, "a % b"},
    {"__int_floor", 2, "a // b"},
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
    {"heaviside", 2, "0.0 if a < 0 else 1.0 if a > 0 else b if a == 0 else a"},
    {"ifloor", 1, "i64(floor(a))"},
    {"im", 1, "0"},
    {"imag", 1, "0"},
    {"int_ceil", 2, "(a + b - 1) // b"},
    {"int_floor", 2, "a // b"},
    {"ipow", 2, "a ** b"},
    {"isfinite", 1, "a - a == 0"},
    {"isinf", 1, "a == a and a - a != 0"},
    {"isnan", 1, "a != a"},
    // In three steps, since one power of two cannot span all exponents. Only the last can round.
    {"ldexp", 2,
     "f64(a) * 2.0 ** max(min(i64(b) - max(min(i64(b), 2046), -2044), 1023), -1022)"
     " * 2.0 ** (max(min(i64(b), 2046), -2044) - max(min(i64(b), 1023), -1022)) * 2.0 ** max(min(i64(b), 1023), "
     "-1022)"},
    {"left_shift", 2, "a << b"},
    {"nearbyint", 1, "round(a)"},
    {"np_float_pow", 2, "f64(a) ** f64(b)"},
    {"pow", 2, "a ** b"},
    {"py_floor", 2, "a // b"},
    {"py_mod", 2, "a % b"},
    {"rad2deg", 1, "a * 57.29577951308232"},
    {"re", 1, "a"},
    {"real", 1, "a"},
    {"reciprocal", 1, "1 / a"},
    {"right_shift", 2, "a >> b"},
    {"rint", 1, "round(a)"},
    {"round", 1, "a + copysign(0.5, a) if abs(a - trunc(a)) == 0.5 else round(a)"},  // C's: halves go away from 0.
    {"sign", 1, "1 if a > 0 else -1 if a < 0 else a"},
    {"sign_numpy_2", 1, "1 if a > 0 else -1 if a < 0 else a"},
    {"signbit", 1, "copysign(1.0, a) < 0"},
});

Operand by_definition(std::string_view text, const std::vector<Operand>& arguments) {
  const auto argument = [&](const std::string& letter, const std::vector<Expr>&) { return arguments[letter[0] - 'a']; };
  return within_limits(parse_operand(text, {argument}));
}

/// The functions whose formula depends on their arguments.
std::optional<Operand> call_special(const std::string& name, const std::vector<Operand>& arguments) {
  if (arguments.size() != 2) return std::nullopt;
  if (name == "cpp_mod" || name == "CMod" || name == "FtnMod") {
    const bool has_float = is_float(arguments[0].expr.type()) || is_float(arguments[1].expr.type());
    return by_definition(has_float ? "fmod(a, b)" : "a % abs(b) if a >= 0 else -(-a % abs(b))", arguments);
  }
  // Fortran's shift to the right would need the width of a type that the import has widened.
  if (name == "bitwise_shift" && simplify(arguments[1].expr).as_int() >= 0) return by_definition("a << b", arguments);
  return std::nullopt;
}

/// DaCe passes a call through to C++, so a type's name in either language is a cast.
std::optional<Type> cast_named(const std::string& name) {
  if (name == "float") return Type::F32;
  return dace_type(name.ends_with("_t") ? name.substr(0, name.size() - 2) : name);
}

bool is_known_module(std::string_view prefix) {
  return prefix.empty() || prefix == "dace." || prefix == "math." || prefix == "dace.math." || prefix == "numpy." ||
         prefix == "np.";
}

}  // namespace

std::optional<Operand> call_function(const std::string& function, const std::vector<Operand>& arguments) {
  const std::size_t name_start = function.rfind('.') + 1;
  if (!is_known_module(function.substr(0, name_start))) refuse("the function '" + function + "'");
  const std::string name = function == "ROUND" ? "round" : function.substr(name_start);
  if (auto complex = call_complex(name, arguments)) return within_limits(*complex);
  if (auto special = call_special(name, arguments)) return special;
  if (const auto type = cast_named(name); type && arguments.size() == 1) return Operand{coerced(*type, arguments[0])};
  for (const Definition& definition : kDefinitions) {
    if (definition.name == name && definition.arity == arguments.size())
      return by_definition(definition.text, arguments);
  }
  std::optional<Operand> result = call_builtin(name == "Min" ? "min" : name == "Max" ? "max" : name, arguments);
  if (!result) refuse("the function '" + function + "'");
  // In DaCe's generated code SymPy's Min and Max have the type of their first operand: Min(1, 0.5) is 0.
  if (name == "Min" || name == "Max") {
    if (const Type first = arguments[0].expr.type(); is_integer(first)) return Operand{coerced(first, *result)};
  }
  return within_limits(*result);
}

}  // namespace sdfuse::core::dace
