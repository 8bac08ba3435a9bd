#include "io/dace/expressions.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>
#include <numbers>

#include "graph/algebra.h"
#include "graph/error.h"
#include "graph/limits.h"
#include "graph/linear.h"
#include "graph/print.h"
#include "io/dace/complex.h"
#include "io/dace/python_text.h"
#include "io/dace/sdfg.h"
#include "io/text/expr_parser.h"

namespace sdfuse::core::dace {
namespace {

// Repeated multiplication loses about a unit in the last place per doubling of the exponent.
constexpr double kLargestUnrolledPower = 16;
constexpr double kLargestExactInteger = 0x1p53;

bool is_digit(char letter) { return std::isdigit(static_cast<unsigned char>(letter)) != 0; }

std::size_t word_length(std::string_view text) {
  const bool is_number = is_digit(text[0]);
  std::size_t length = 0;
  for (; length < text.size(); ++length) {
    const bool is_exponent_sign = is_number && length > 0 && (text[length] == '-' || text[length] == '+') &&
                                  (text[length - 1] == 'e' || text[length - 1] == 'E');
    if (!is_name_letter(text[length]) && text[length] != '.' && !is_exponent_sign) break;
  }
  return length;
}

/// `3i64` is `i64(3)`, and `2j` is `complex(0, 2)`.
std::string plain_number(std::string_view number) {
  if (number == "1e309") return "inf";  // How Python prints that literal.
  if (number.ends_with('j')) return "complex(0, " + std::string(number.substr(0, number.size() - 1)) + ")";
  const auto suffix = number.find_first_of("iuf");
  if (number.starts_with("0x") || suffix == std::string_view::npos) return std::string(number);
  return std::string(number.substr(suffix)) + "(" + std::string(number.substr(0, suffix)) + ")";
}

bool needs_quotes(std::string_view name) {
  return is_keyword(name) && name != "and" && name != "or" && name != "not" && name != "if" && name != "else" &&
         name != "True" && name != "False";
}

/// In the text form's syntax: no `$`, `symbol(i, dtype=...)` or type suffix, and quotes on names that it reserves.
std::string in_text_form(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    if (text.starts_with(", dtype=")) {
      text.remove_prefix(std::min(text.find(')'), text.size()));
    } else if (text.starts_with("[0].")) {
      text.remove_prefix(3);  // A structure is also an array of one.
    } else if (!is_name_letter(text[0])) {
      if (text[0] != '$') result += text[0] == '\n' ? ' ' : text[0];
      text.remove_prefix(1);
    } else {
      const std::string_view word = text.substr(0, word_length(text));
      text.remove_prefix(word.size());
      if (is_digit(word[0])) {
        result += plain_number(word);
      } else if (!text.starts_with('(')) {
        result += needs_quotes(word) ? quote_name(word) : std::string(word);
      } else if (word != "symbol") {
        result += word;
      }
    }
  }
  return result;
}

std::optional<Operand> named_constant(const std::string& dotted_name) {
  const std::string name = dotted_name.substr(dotted_name.rfind('.') + 1);
  if (name == "true" || name == "false") return Operand{Expr::boolean(name == "true")};
  if (name == "pi") return Operand{Expr::real(std::numbers::pi), true};
  if (name == "e" && name != dotted_name) return Operand{Expr::real(std::numbers::e), true};
  if (name == "inf" || name == "oo") return Operand{Expr::real(std::numeric_limits<double>::infinity()), true};
  if (dotted_name == "I") return Operand{Expr::real(0), true, Expr::real(1)};
  if (name == "nan") return Operand{Expr::real(std::numeric_limits<double>::quiet_NaN()), true};
  return std::nullopt;
}

std::optional<Expr> in_integers(const Expr& expr);

Expr as_subscript(const Operand& operand) {
  require_real(operand);
  const std::optional<Expr> integral = is_float(operand.expr.type()) ? in_integers(operand.expr) : std::nullopt;
  return integral ? *integral : as_index(operand);
}

Operand parse_raw_value(std::string_view text, const Lookup& lookup) {
  const auto value = [&](const std::string& name, const std::vector<Expr>& subscripts) -> std::optional<Operand> {
    if (auto found = lookup(name, subscripts)) return within_limits(*found);
    const bool is_part = name.ends_with(".real") || name.ends_with(".imag");
    if (const auto number = is_part ? lookup(name.substr(0, name.rfind('.')), subscripts) : std::nullopt) {
      return call_function(name.substr(name.rfind('.') + 1), {*number});
    }
    return subscripts.empty() ? named_constant(name) : std::nullopt;
  };
  return within_limits(parse_operand(in_text_form(text), {value, call_function, apply_operator, as_subscript}));
}

Expr parse_raw(std::string_view text, const Lookup& lookup) {
  const Operand value = parse_raw_value(text, lookup);
  require_real(value);
  return value.expr;
}

bool is_deeper_than(const Expr& expr, int depth) {
  if (expr.size() <= depth) return false;
  return depth == 0 ||
         std::ranges::any_of(expr.operands(), [&](const Expr& part) { return is_deeper_than(part, depth - 1); });
}

std::optional<std::int64_t> whole_value(const Expr& expr, double largest) {
  if (!expr.is(Op::Constant) || !is_float(expr.type())) return std::nullopt;
  const double value = expr.value().as_real();
  if (std::abs(value) > largest || value != std::trunc(value)) return std::nullopt;
  return static_cast<std::int64_t>(value);
}

/// NumPy and DaCe's generated code also take these shortcuts.
Expr with_cheap_power(const Expr& expr) {
  if (!expr.is(Op::Pow)) return expr;
  if (const auto power = whole_value(expr.operand(1), kLargestUnrolledPower)) {
    return fold(Op::PowInt, {expr.operand(0), Expr::integer(*power)});
  }
  return expr.operand(1) == Expr::real(0.5, expr.type()) ? fold(Op::Sqrt, {expr.operand(0)}) : expr;
}

bool may_be_reciprocal(const Expr& expr) {
  if (!expr.is(Op::PowInt)) return false;
  const LinearForm exponent = LinearForm::of(expr.operand(1));
  return exponent.constant < 0 ||
         std::ranges::any_of(exponent.terms, [](const auto& term) { return term.coefficient < 0; });
}

/// SymPy writes `x / R**n` as `x * R**-n`, which is no integer.
Expr in_floats(Type type, const Expr& integer) {
  const bool is_arithmetic = integer.is(Op::Add) || integer.is(Op::Sub) || integer.is(Op::Mul) || integer.is(Op::Neg);
  if (may_be_reciprocal(integer)) return fold(Op::PowInt, {converted(type, integer.operand(0)), integer.operand(1)});
  if (!is_arithmetic || !any_part(integer, may_be_reciprocal)) return converted(type, integer);
  std::vector<Expr> operands;
  for (const Expr& operand : integer.operands()) operands.push_back(in_floats(type, operand));
  return fold(integer.op(), operands);
}

Expr with_reciprocals(const Expr& expr) {
  const bool widens = expr.is(Op::Cast) && is_float(expr.type()) && expr.operand(0).type() == Type::I64;
  return widens ? in_floats(expr.type(), expr.operand(0)) : expr;
}

Expr tidy(const Expr& expr) { return transform(transform(simplify(expr), with_reciprocals), with_cheap_power); }

Expr quotient(const Expr& a, const Expr& b) { return b.as_int() == 1 ? a : fold(Op::FloorDiv, {a, b}); }

Expr truncated_quotient(const Expr& a, const Expr& b) {
  const Expr zero = Expr::integer(0);
  return select(equal(less(a, zero), less(b, zero)), quotient(a, b), -quotient(-a, b));
}

/// What the parser made floating-point only because of a `/`, back in integers.
std::optional<Expr> in_integers(const Expr& expr) {
  if (!is_float(expr.type())) return converted(Type::I64, simplify(expr));
  if (const auto value = whole_value(expr, kLargestExactInteger)) return Expr::integer(*value);
  std::vector<Expr> operands;
  for (const Expr& operand : expr.operands()) {
    const auto integral = in_integers(operand);
    if (!integral) return std::nullopt;
    operands.push_back(*integral);
  }
  switch (expr.op()) {
    case Op::Cast: return operands[0];
    case Op::Div: return truncated_quotient(operands[0], operands[1]);
    case Op::Neg:
    case Op::Abs:
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::FloorDiv:
    case Op::Mod:
    case Op::Min:
    case Op::Max: return fold(expr.op(), operands);
    default: return std::nullopt;
  }
}

struct Fraction {
  Expr numerator;
  Expr denominator = Expr::integer(1);

  Expr floor() const { return quotient(numerator, denominator); }
  Expr ceiling() const {
    const std::int64_t divisor = denominator.as_int().value_or(0);
    return divisor > 0 ? ceil_div(numerator, divisor) : -quotient(-numerator, denominator);
  }
};

std::optional<Fraction> combined(Op op, const Fraction& a, const Fraction& b) {
  if (op == Op::Mul) return Fraction{a.numerator * b.numerator, a.denominator * b.denominator};
  if (op == Op::Div) return Fraction{a.numerator * b.denominator, a.denominator * b.numerator};
  const bool alike = a.denominator == b.denominator;
  const Expr left = alike ? a.numerator : a.numerator * b.denominator;
  const Expr right = alike ? b.numerator : b.numerator * a.denominator;
  const Expr denominator = alike ? a.denominator : a.denominator * b.denominator;
  if (op == Op::FloorDiv) return Fraction{quotient(left, right)};
  const bool is_ordered = (op == Op::Min || op == Op::Max) && denominator.as_int() > 0;
  if (op != Op::Add && op != Op::Sub && op != Op::Mod && !is_ordered) return std::nullopt;
  return Fraction{fold(op, {left, right}), denominator};
}

std::optional<Fraction> as_fraction(const Expr& expr) {
  if (const auto value = whole_value(expr, kLargestExactInteger)) return Fraction{Expr::integer(*value)};
  if (!is_float(expr.type())) {
    const bool rounds = expr.is(Op::Cast) && (expr.operand(0).is(Op::Floor) || expr.operand(0).is(Op::Ceil));
    if (auto exact = rounds ? as_fraction(expr.operand(0)) : std::nullopt) return exact;
    return Fraction{converted(Type::I64, simplify(expr))};
  }
  if (expr.op() <= Op::Load) return std::nullopt;
  auto first = as_fraction(expr.operand(0));
  if (!first || expr.is(Op::Cast)) return first;
  if (expr.is(Op::Neg)) return Fraction{-first->numerator, first->denominator};
  if (expr.is(Op::Floor)) return Fraction{first->floor()};
  if (expr.is(Op::Ceil)) return Fraction{first->ceiling()};
  if (expr.is(Op::PowInt) && first->denominator.as_int() == 1 && expr.operand(1).as_int().value_or(0) >= 0) {
    return Fraction{fold(Op::PowInt, {first->numerator, simplify(expr.operand(1))})};
  }
  const auto second = expr.operands().size() == 2 ? as_fraction(expr.operand(1)) : std::nullopt;
  return second ? combined(expr.op(), *first, *second) : std::nullopt;
}

/// `N**2` as a product, so that strides compare equal.
Expr without_power(const Expr& expr) {
  const std::int64_t power = expr.is(Op::PowInt) && expr.type() == Type::I64 ? expr.operand(1).as_int().value_or(0) : 0;
  constexpr int kLargestBase = 8;  // Multiplying sums out is exponential.
  if (power < 1 || expr.operand(0).size() > kLargestBase || static_cast<double>(power) > kLargestUnrolledPower)
    return expr;
  Expr product = expr.operand(0);
  for (int i = 1; i < power; ++i) product = product * expr.operand(0);
  return product;
}

}  // namespace

Operand within_limits(Operand value) {
  // Far below kMaxExprSize, since the import walks each expression many times, and a file has many.
  constexpr int kLargest = 50'000;
  for (const Expr* part : {&value.expr, &value.imaginary}) {
    if (!*part) continue;
    if (part->size() > kLargest) refuse("an expression of more than " + std::to_string(kLargest) + " operations");
    if (is_deeper_than(*part, kMaxExprDepth))
      refuse("an expression more than " + std::to_string(kMaxExprDepth) + " operations deep");
  }
  return value;
}

Operand parse_value(std::string_view text, const Lookup& lookup) {
  const Operand raw = parse_raw_value(text, lookup);
  return {tidy(raw.expr), false, raw.imaginary ? tidy(raw.imaginary) : Expr()};
}

Operand parse_for(const Expr& target, std::string_view text, const Lookup& lookup) {
  if (is_complex_element(target)) return as_complex(target.type(), parse_value(text, lookup));
  return {parse_python(text, lookup, target.type())};
}

Expr parse_python(std::string_view text, const Lookup& lookup) { return tidy(parse_raw(text, lookup)); }

Expr parse_python(std::string_view text, const Lookup& lookup, Type type) {
  const Expr raw = parse_raw(text, lookup);
  const bool spells_float = text.find('.') != std::string_view::npos || text.find("float") != std::string_view::npos;
  const auto integral = is_integer(type) && !spells_float ? in_integers(raw) : std::nullopt;
  return tidy(converted(type, integral.value_or(raw)));
}

Expr parse_index(std::string_view text, const Lookup& lookup) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc{} && end == text.data() + text.size()) return Expr::integer(value);
  const auto fraction = as_fraction(parse_raw(text, lookup));
  if (!fraction) throw Error("'" + std::string(text) + "' is not an integer");
  return within_limits({transform(fraction->floor(), without_power)}).expr;
}

}  // namespace sdfuse::core::dace
