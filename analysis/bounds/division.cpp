#include "analysis/bounds/division.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "graph/algebra.h"
#include "graph/linear.h"

namespace sdfuse::core {
namespace {

/// A constant times some factors, which are in order.
struct Product {
  std::int64_t constant = 1;
  std::vector<Expr> factors;

  static bool precedes(const Expr& a, const Expr& b) { return compare(a, b) < 0; }

  static std::vector<Product> terms_of(const Expr& sum) {
    const LinearForm form = LinearForm::of(sum);
    std::vector<Product> terms;
    for (const auto& [atom, coefficient] : form.terms)
      std::ranges::sort(terms.emplace_back(Product{coefficient, flatten(Op::Mul, atom)}).factors, precedes);
    if (form.constant != 0) terms.push_back({form.constant});
    return terms;
  }

  Expr to_expr() const {
    return std::accumulate(factors.begin(), factors.end(), Expr::integer(constant), std::multiplies{});
  }
  bool is_one() const { return constant == 1 && factors.empty(); }
  bool divides(const Product& other) const {
    return other.constant % constant == 0 && std::ranges::includes(other.factors, factors, precedes);
  }
  Product over(const Product& divisor) const {
    Product result{constant / divisor.constant};
    std::ranges::set_difference(factors, divisor.factors, std::back_inserter(result.factors), precedes);
    return result;
  }
  Product shared_with(const Product& other) const {
    Product result{std::gcd(constant, other.constant)};
    std::ranges::set_intersection(factors, other.factors, std::back_inserter(result.factors), precedes);
    return result;
  }
};

/// `high * base + low`
struct Digits {
  Expr high = Expr::integer(0);
  Expr low = Expr::integer(0);
};

Digits digits_of(const std::vector<Product>& terms, const Product& base) {
  Digits digits;
  for (const Product& term : terms) {
    const bool is_high = base.divides(term);
    Expr& part = is_high ? digits.high : digits.low;
    part = part + (is_high ? term.over(base) : term).to_expr();
  }
  return digits;
}

std::optional<Product> as_divisor(const Expr& expr) {
  std::vector<Product> terms = Product::terms_of(expr);
  return terms.size() == 1 && terms[0].constant > 0 ? std::optional(terms[0]) : std::nullopt;
}

// The solver takes a product for an unknown, but one that is positive has no factor 0.
bool is_positive(const Expr& factor, const Facts& facts, Solver& solver) {
  const Expr zero = Expr::integer(0);
  if (solver.proves(facts, greater(factor, zero))) return true;
  const auto is_in_positive_product = [&](const Expr& part) {
    return part.is(Op::Mul) && part.type() == Type::I64 && std::ranges::count(flatten(Op::Mul, part), factor) > 0 &&
           !part.has_load() && solver.proves(facts, greater(part, zero));
  };
  return solver.proves(facts, at_least(factor, zero)) &&
         std::ranges::any_of(facts, [&](const Expr& fact) { return any_part(fact, is_in_positive_product); });
}

// A hash is meant to wrap, even in a subscript.
bool may_be_hash(const Expr& expr) {
  constexpr std::int64_t kWide = std::int64_t{1} << 31;
  return any_part(expr, [](const Expr& part) {
    const std::int64_t constant = part.as_int().value_or(0);
    return constant >= kWide || constant <= -kWide || part.is(Op::Shl) || part.is(Op::Cast);
  });
}

}  // namespace

std::optional<Expr> exact_quotient(const Expr& a, const Expr& b) {
  if (a == b) return Expr::integer(1);
  if (b.as_int() == 1) return a;
  const LinearForm dividend = LinearForm::of(a);
  const LinearForm divisor = LinearForm::of(b);
  if (divisor.terms.empty()) {
    const auto divides = [&](std::int64_t value) { return divisor.constant > 0 && value % divisor.constant == 0; };
    const bool is_exact =
        divides(dividend.constant) && std::ranges::all_of(dividend.terms, divides, &LinearForm::Term::coefficient);
    return is_exact ? std::optional(floor_div(a, divisor.constant)) : std::nullopt;
  }
  // Guesses from the divisor's leading term, then checks.
  const auto& [leading, scale] = divisor.terms.front();
  Expr guess = Expr::integer(0);
  for (const auto& [atom, coefficient] : dividend.terms) {
    std::vector<Expr> factors = flatten(Op::Mul, atom);
    const bool divides = std::ranges::all_of(flatten(Op::Mul, leading), [&](const Expr& factor) {
      const auto found = std::ranges::find(factors, factor);
      return found != factors.end() && (factors.erase(found), true);
    });
    if (divides)
      guess = guess +
              std::accumulate(factors.begin(), factors.end(), Expr::integer(coefficient / scale), std::multiplies{});
  }
  return guess * b == a ? std::optional(guess) : std::nullopt;
}

Expr reduced_division(const Expr& expr, const Facts& facts, Solver& solver) {
  if ((!expr.is(Op::FloorDiv) && !expr.is(Op::Mod)) || expr.type() != Type::I64 || expr.has_load() || may_be_hash(expr))
    return expr;
  const std::optional<Product> divisor = as_divisor(expr.operand(1));
  const auto is_sure = [&](const Expr& factor) { return is_positive(factor, facts, solver); };
  if (!divisor || !std::ranges::all_of(divisor->factors, is_sure)) return expr;
  const std::vector<Product> terms = Product::terms_of(expr.operand(0));
  std::vector<Product> bases{*divisor};
  for (const Product& term : terms) bases.push_back(divisor->shared_with(term));
  for (const Product& base : bases) {
    if (base.is_one()) continue;
    const auto [high, low] = digits_of(terms, base);
    const Expr size = base.to_expr();
    if (low.as_int() != 0 && !solver.proves(facts, both(at_least(low, Expr::integer(0)), less(low, size)))) continue;
    const Expr rest = reduced_division(fold(expr.op(), {high, divisor->over(base).to_expr()}), facts, solver);
    return expr.is(Op::Mod) ? rest * size + low : rest;
  }
  const auto [whole, rest] = digits_of(terms, *divisor);
  if (whole.as_int() == 0) return expr;
  const Expr part = fold(expr.op(), {rest, expr.operand(1)});
  return expr.is(Op::Mod) ? part : whole + part;
}

}  // namespace sdfuse::core
