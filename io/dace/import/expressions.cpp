#include "io/dace/import/expressions.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>
#include <numbers>

#include "graph/algebra.h"
#include "graph/error.h"
#include "graph/linear.h"
#include "graph/print.h"
#include "io/dace/format/python_text.h"
#include "io/dace/format/sdfg.h"
#include "io/lower/complex.h"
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

/// Whether the text, which follows `before`, starts a root as SymPy prints it: the `1/2` of `x ** (1/2)`.
bool is_rational_exponent(std::string_view before, std::string_view text) {
  const auto ends_before = [&](std::string_view letters) {
    before.remove_suffix(before.size() - (before.find_last_not_of(letters) + 1));
  };
  ends_before(" (-");
  const std::string_view rest = text.substr(0, text.find(')'));
  return before.ends_with("**") && std::ranges::count(rest, '/') == 1 &&
         rest.find_first_not_of("0123456789 /") == std::string_view::npos;
}

/// `is` or `is not`, which start the text, as an operator. They are taken off it.
std::string_view identity_test(std::string_view& text) {
  const bool is_negated = text.starts_with("is not ");
  text.remove_prefix(is_negated ? 6 : 2);
  return is_negated ? "!=" : "==";
}

/// In the text form's syntax: no `$`, `symbol(i, dtype=...)` or type suffix, and quotes on names that it reserves.
std::string in_text_form(std::string_view text) {
  std::string result;
  bool is_in_symbol = false;
  while (!text.empty()) {
    if (text.starts_with(", dtype=") || (is_in_symbol && (text[0] == ',' || text[0] == ')'))) {
      text.remove_prefix(std::min(text.find(')'), text.size()));
      is_in_symbol = false;
    } else if (text.starts_with("[0].")) {
      text.remove_prefix(3);  // A structure is also an array of one.
    } else if (!is_name_letter(text[0])) {
      if (text[0] != '$') result += text[0] == '\n' ? ' ' : text[0];
      text.remove_prefix(1);
    } else if (text.starts_with("is ")) {
      result += identity_test(text);
    } else {
      const std::string_view word = text.substr(0, word_length(text));
      if (word == "None") refuse("a test for an optional array (save the graph for a call with it or without it)");
      const bool is_root = is_digit(word[0]) && is_rational_exponent(result, text);
      text.remove_prefix(word.size());
      if (is_digit(word[0])) {
        result += plain_number(word) + (is_root ? ".0" : "");
      } else if (!text.starts_with('(')) {
        result += needs_quotes(word) ? quote_name(word) : std::string(word);
      } else if (word == "symbol") {
        is_in_symbol = true;
      } else {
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

Operand parse_raw_value(std::string_view text, const Names& names) {
  const auto value = [&](const std::string& name, const std::vector<Expr>& subscripts) -> std::optional<Operand> {
    if (auto found = names.lookup(name, subscripts)) return within_limits(*found);
    const bool is_part = name.ends_with(".real") || name.ends_with(".imag");
    if (const auto number = is_part ? names.lookup(name.substr(0, name.rfind('.')), subscripts) : std::nullopt) {
      return call_function(names.dialect, name.substr(name.rfind('.') + 1), {*number});
    }
    return subscripts.empty() ? named_constant(name) : std::nullopt;
  };
  const auto call = [&](const std::string& function, const std::vector<Operand>& arguments) {
    return call_function(names.dialect, function, arguments);
  };
  const auto apply = [&](Op op, std::vector<Operand> operands) {
    return apply_in(names.dialect, op, std::move(operands));
  };
  return within_limits(parse_operand(in_text_form(text), {value, call, apply, as_subscript}));
}

Expr parse_raw(std::string_view text, const Names& names) {
  const Operand value = parse_raw_value(text, names);
  require_real(value);
  return value.expr;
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

bool subtracts(const Expr& integer) {
  const LinearForm form = LinearForm::of(integer);
  return form.constant < 0 || std::ranges::any_of(form.terms, [](const auto& term) { return term.coefficient < 0; });
}

bool is_integer_arithmetic(const Expr& expr) {
  return !is_float(expr.type()) && (expr.is(Op::Add) || expr.is(Op::Sub) || expr.is(Op::Mul) || expr.is(Op::Neg) ||
                                    (expr.is(Op::Cast) && expr.type() == Type::I64));
}

/// The exponents that may be negative, among the terms and factors of an integer.
void find_signed_exponents(const Expr& integer, std::vector<Expr>& found) {
  if (integer.is(Op::PowInt) && is_integer(integer.type())) {
    const Expr& exponent = integer.operand(1);
    const bool is_unsigned_value = exponent.is(Op::Cast) && is_unsigned(exponent.operand(0).type());
    if (exponent.as_int().value_or(-1) < 0 && !is_unsigned_value) found.push_back(exponent);
  } else if (is_integer_arithmetic(integer)) {
    for (const Expr& operand : integer.operands()) find_signed_exponents(operand, found);
  }
}

Expr in_floats(Type type, const Expr& integer) {
  std::vector<Expr> exponents;
  find_signed_exponents(integer, exponents);
  if (exponents.empty()) return converted(type, integer);
  if (integer.is(Op::PowInt)) return fold(Op::PowInt, {converted(type, integer.operand(0)), integer.operand(1)});
  std::vector<Expr> operands;
  for (const Expr& operand : integer.operands()) operands.push_back(in_floats(type, operand));
  return integer.is(Op::Cast) ? operands[0] : fold(integer.op(), operands);
}

/// A negative power of an integer is a fraction where the result is a float. SymPy writes `x / R**n` as `x * R**-n`.
Expr with_reciprocals(const Expr& expr) {
  if (!expr.is(Op::Cast) || !is_float(expr.type())) return expr;
  std::vector<Expr> exponents;
  find_signed_exponents(expr.operand(0), exponents);
  if (exponents.empty()) return expr;
  Expr is_fraction = Expr::boolean(std::ranges::any_of(exponents, subtracts));
  for (const Expr& exponent : exponents) is_fraction = either(is_fraction, less(exponent, Expr::integer(0)));
  return select(is_fraction, in_floats(expr.type(), expr.operand(0)), expr);
}

Expr tidy(const Expr& expr) { return transform(transform(simplify(expr), with_reciprocals), with_cheap_power); }

Expr quotient(const Expr& a, const Expr& b) { return b.as_int() == 1 ? a : fold(Op::FloorDiv, {a, b}); }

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
    case Op::Div: return simplify(truncated_quotient({operands[0]}, {operands[1]}).expr);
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
  if (const Expr cheaper = with_cheap_power(expr); cheaper.is(Op::PowInt) && expr.is(Op::Pow))
    return as_fraction(cheaper);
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

/// SymPy has rearranged a range, so `(n - 1) / 2` is `n/2 - 1/2`. Only a lone `/` can still be Fortran's.
Dialect for_range(Dialect dialect, std::string_view text) {
  if (!dialect.truncates_in_ranges || std::ranges::count(text, '/') != 1) dialect.quotient = Meaning::Python;
  if (!dialect.truncates_in_ranges) dialect.int_floor = Meaning::Python;
  const std::size_t remainder = std::min(text.find("Mod("), text.find('%'));
  if (dialect.doubts_range_remainders && remainder != std::string_view::npos) {
    const std::string_view dividend = text[remainder] == '%' ? text.substr(0, remainder) : text.substr(remainder + 4);
    if (dividend.substr(0, find_outside_brackets(dividend, ',')).find('-') != std::string_view::npos)
      dialect.mod = dialect.percent = Meaning::Unknown;
  }
  return dialect;
}

}  // namespace

Operand parse_value(std::string_view text, const Names& names) {
  const Operand raw = parse_raw_value(text, names);
  return {tidy(raw.expr), false, raw.imaginary ? tidy(raw.imaginary) : Expr()};
}

Operand parse_for(const Expr& target, std::string_view text, const Names& names) {
  if (is_complex_element(target)) return as_complex(target.type(), parse_value(text, names));
  return {parse_python(text, names, target.type())};
}

Expr parse_python(std::string_view text, const Names& names) { return tidy(parse_raw(text, names)); }

Expr parse_python(std::string_view text, const Names& names, Type type) {
  const Expr raw = parse_raw(text, names);
  const bool spells_float = text.find('.') != std::string_view::npos || text.find("float") != std::string_view::npos;
  const auto integral = is_integer(type) && !spells_float ? in_integers(raw) : std::nullopt;
  return tidy(converted(type, integral.value_or(raw)));
}

Expr parse_index(std::string_view text, const Names& names) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc{} && end == text.data() + text.size()) return Expr::integer(value);
  const Expr raw = parse_raw(text, {names.lookup, for_range(names.dialect, text)});
  const auto fraction = as_fraction(raw);
  // Neither source language takes a real here, so a symbol that DaCe has declared as one holds a whole number.
  const auto is_real_symbol = [](const Expr& part) {
    return part.is(Op::Load) && part.operands().empty() && is_float(part.type());
  };
  if (!fraction && any_part(raw, is_real_symbol)) return tidy(converted(Type::I64, raw));
  if (!fraction) throw Error("'" + std::string(text) + "' is not an integer");
  return within_limits({transform(fraction->floor(), without_power)}).expr;
}

}  // namespace sdfuse::core::dace
