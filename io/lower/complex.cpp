#include "io/lower/complex.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "graph/traverse.h"
#include "io/lower/limits.h"
#include "io/text/expr_parser.h"

namespace sdfuse::core::lower {
namespace {

// Repeated multiplication loses about a unit in the last place per doubling of the exponent.
constexpr double kLargestComplexPower = 16;

/// A function of x = a + bi and y = c + di, in the text form.
struct Formula {
  std::string_view name;
  std::size_t arity;
  std::string_view text;
};

constexpr auto kFormulas = std::to_array<Formula>({
    {"+", 2, "complex(a + c, b + d)"},
    {"-", 2, "complex(a - c, b - d)"},
    {"-", 1, "complex(-a, -b)"},
    {"*", 2, "complex(a * c - b * d, a * d + b * c)"},
    // Smith's method, which NumPy uses too: the squares of the plain formula may overflow.
    {"/", 2,
     "complex(a + b * (d / c), b - a * (d / c)) / (c + d * (d / c)) if abs(c) >= abs(d) else "
     "complex(a * (c / d) + b, b * (c / d) - a) / (c * (c / d) + d)"},
    {"**", 2, "exp(y * log(x)) if x != 0 else 1 if y == 0 else 0"},
    {"==", 2, "a == c and b == d"},
    {"!=", 2, "a != c or b != d"},
    {"not", 1, "a == 0 and b == 0"},
    {"Abs", 1, "hypot(a, b)"},
    {"abs", 1, "hypot(a, b)"},
    {"arg", 1, "atan2(b, a)"},
    {"bool", 1, "a != 0 or b != 0"},
    {"bool_", 1, "a != 0 or b != 0"},
    {"conj", 1, "complex(a, -b)"},
    {"conjugate", 1, "complex(a, -b)"},
    {"cos", 1, "complex(cos(a) * cosh(b), -sin(a) * sinh(b))"},
    {"cosh", 1, "complex(cosh(a) * cos(b), sinh(a) * sin(b))"},
    {"exp", 1, "complex(exp(a) * cos(b), exp(a) * sin(b) if b != 0 else b)"},
    {"exp2", 1, "exp(x * 0.6931471805599453)"},
    {"im", 1, "b"},
    {"imag", 1, "b"},
    {"ipow", 2, "x ** y"},
    {"isfinite", 1, "a - a == 0 and b - b == 0"},
    {"isinf", 1, "abs(a) == inf or abs(b) == inf"},
    {"isnan", 1, "a != a or b != b"},
    {"log", 1, "complex(log(hypot(a, b)), atan2(b, a))"},
    {"log10", 1, "log(x) * 0.4342944819032518"},
    {"log2", 1, "log(x) * 1.4426950408889634"},
    {"pow", 2, "x ** y"},
    {"re", 1, "a"},
    {"real", 1, "a"},
    {"reciprocal", 1, "1 / x"},
    {"sin", 1, "complex(sin(a) * cosh(b), cos(a) * sinh(b))"},
    {"sinh", 1, "complex(sinh(a) * cos(b), cosh(a) * sin(b))"},
    // The larger part first, since the other would cancel.
    {"sqrt", 1, "complex(0, b) if x == 0 else root_with(x, sqrt(abs(a) / 2 + abs(x) / 2))"},
    {"root_with", 2, "complex(c, b / (2 * c)) if a >= 0 else complex(abs(b) / (2 * c), copysign(c, b))"},
    {"tan", 1, "complex(tan(a), tanh(b)) / complex(1, -tan(a) * tanh(b))"},
    {"tanh", 1, "complex(tanh(a), tan(b)) / complex(1, tanh(a) * tan(b))"},
});

bool is_complex(const Operand& operand) { return static_cast<bool>(operand.imaginary); }

Operand real_of(const Operand& number) { return {number.expr, number.weak}; }

Operand imaginary_of(const Operand& number) {
  return is_complex(number) ? Operand{number.imaginary, number.weak} : Operand{Expr::real(0), true};
}

Operand from_parts(const Operand& real, const Operand& imaginary) {
  const Operand quotient = promoted(Op::Div, {real, imaginary});
  const Type type = quotient.expr.type();
  return {coerced(type, real), quotient.weak, coerced(type, imaginary)};
}

Operand by_formula(std::string_view name, const std::vector<Operand>& arguments) {
  const auto* formula = std::ranges::find_if(
      kFormulas, [&](const Formula& known) { return known.name == name && known.arity == arguments.size(); });
  if (formula == kFormulas.end()) refuse("'" + std::string(name) + "' of complex numbers");
  const auto value = [&](const std::string& letter, const std::vector<Expr>&) {
    const Operand& number = letter == "x" || letter == "a" || letter == "b" ? arguments.front() : arguments.back();
    if (letter == "x" || letter == "y") return number;
    return letter == "a" || letter == "c" ? real_of(number) : imaginary_of(number);
  };
  return parse_operand(formula->text, {value, call_complex, apply_operator});
}

std::optional<int> small_whole_value(const Operand& number) {
  const auto value_of = [](const Expr& part) {
    const Expr folded = simplify(converted(Type::F64, part));
    return folded.is(Op::Constant) ? folded.value().as_real() : std::nan("");
  };
  const double value = value_of(number.expr);
  const bool is_whole = std::abs(value) <= kLargestComplexPower && value == std::trunc(value);
  return is_whole && value_of(imaginary_of(number).expr) == 0 ? std::optional(static_cast<int>(value)) : std::nullopt;
}

Operand whole_power(const Operand& base, int exponent) {
  const Operand one{Expr::integer(1), true};
  if (exponent < 0) return apply_operator(Op::Div, {one, whole_power(base, -exponent)});
  if (exponent <= 1) return exponent == 1 ? base : as_complex(base.expr.type(), one);
  const Operand root = whole_power(base, exponent / 2);
  const Operand square = apply_operator(Op::Mul, {root, root});
  return exponent % 2 == 0 ? square : apply_operator(Op::Mul, {square, base});
}

/// `op` on each part of the complex operands, with the real ones as they are.
Operand part_by_part(Op op, const std::vector<Operand>& operands) {
  std::vector<Operand> reals;
  std::vector<Operand> imaginaries;
  for (const Operand& operand : operands) {
    const bool is_arm = op == Op::Select && !reals.empty();
    reals.push_back(real_of(operand));
    imaginaries.push_back(is_complex(operand) || is_arm ? imaginary_of(operand) : operand);
  }
  return from_parts(promoted(op, reals), promoted(op, imaginaries));
}

/// DaCe casts a real factor or divisor to complex, which would cost several times the operations.
void drop_zero_part(Op op, std::vector<Operand>& operands) {
  if (!is_complex(operands.front()) || !is_complex(operands.back())) return;
  const auto is_zero = [](const Expr& part) { return part == Expr::real(0, part.type()); };
  if (is_zero(operands.back().imaginary)) {
    operands.back().imaginary = {};
  } else if (op == Op::Mul && is_zero(operands.front().imaginary)) {
    operands.front().imaginary = {};
  }
}

Operand truth_of(const Operand& operand) { return is_complex(operand) ? by_formula("bool", {operand}) : operand; }

}  // namespace

bool is_complex_element(const Expr& element) { return element.container()->is_complex; }

Expr imaginary_part(const Expr& element) {
  std::vector<Expr> subscripts = element.operands();
  subscripts.back() = Expr::integer(1);
  return element.with_operands(std::move(subscripts));
}

Operand value_at(const Expr& element) {
  return {element, false, is_complex_element(element) ? imaginary_part(element) : Expr()};
}

Operand as_complex(Type type, const Operand& operand) {
  return {coerced(type, real_of(operand)), false, coerced(type, imaginary_of(operand))};
}

Operand apply_operator(Op op, std::vector<Operand> operands) {
  if (is_lazy(op)) operands.front() = truth_of(operands.front());
  if (op == Op::And || op == Op::Or) operands.back() = truth_of(operands.back());
  if (std::ranges::none_of(operands, is_complex)) return within_limits(promoted(op, std::move(operands)));
  if (op == Op::Mul || op == Op::Div) drop_zero_part(op, operands);
  const bool scales = (op == Op::Mul && !is_complex(operands.front())) ||
                      ((op == Op::Mul || op == Op::Div) && !is_complex(operands.back()));
  if (scales || op == Op::Select) return part_by_part(op, operands);
  if (op == Op::PowInt) {
    const Operand& base = operands.front();
    const Operand complex_base = from_parts(real_of(base), imaginary_of(base));
    if (const auto exponent = small_whole_value(operands.back())) return whole_power(complex_base, *exponent);
    operands.front() = complex_base;
  }
  return by_formula(info(op).spelling, operands);
}

std::optional<Operand> call_complex(const std::string& function, const std::vector<Operand>& arguments) {
  const bool constructs = function == "complex" || function == "complex64" || function == "complex128";
  if (!constructs || arguments.empty() || arguments.size() > 2) {
    return std::ranges::any_of(arguments, is_complex) ? std::optional(by_formula(function, arguments)) : std::nullopt;
  }
  const Operand& first = arguments.front();
  const Operand number =
      arguments.size() == 1 ? from_parts(real_of(first), imaginary_of(first)) : from_parts(first, arguments.back());
  return function == "complex" ? number : as_complex(function == "complex64" ? Type::F32 : Type::F64, number);
}

Body with_split_parts(const Body& body, NameSupply& names) {
  std::set<std::string> seen_whole;
  for_each_node(body, [&](const Node& node) {
    for_each_memlet(node, [&](const Expr& memlet, Use use) {
      if (is_region(use)) seen_whole.insert(memlet.name());
    });
  });
  std::map<std::string, std::vector<ContainerPtr>> parts;
  const std::function<Body(Body)> redeclared = [&](Body scope) {
    for (const ContainerPtr& local : std::exchange(scope.locals, {})) {
      if (!local->is_complex) {
        scope.locals.push_back(local);
        continue;
      }
      std::vector<ContainerPtr>& own = parts[local->name];
      Container part = *local;
      part.is_complex = false;
      if (seen_whole.contains(local->name)) {
        own.push_back(make_container(part));
      } else {
        part.shape.pop_back();
        for (const char* suffix : {"_re", "_im"}) {
          part.name = names.fresh(stem_of(local->name) + suffix);
          own.push_back(make_container(part));
        }
      }
      scope.locals.insert(scope.locals.end(), own.begin(), own.end());
    }
    for (NodePtr& node : scope.nodes) node = map_bodies(node, redeclared);
    return scope;
  };
  const Body result = redeclared(body);
  if (parts.empty()) return body;
  return rewrite_memlets(result, [&](const Expr& memlet) {
    const auto found = parts.find(memlet.name());
    if (found == parts.end()) return memlet;
    const std::vector<Expr>& subscripts = memlet.operands();
    if (found->second.size() == 1) return Expr::load(found->second.front(), subscripts);
    return Expr::load(subscripts.back().as_int() == 0 ? found->second.front() : found->second.back(),
                      {subscripts.begin(), subscripts.end() - 1});
  });
}

}  // namespace sdfuse::core::lower
