#include "graph/linear.h"

#include <algorithm>

#include "graph/algebra.h"

namespace sdfuse::core {
namespace {

// Multiplying out more terms than this costs more than it reveals.
constexpr std::size_t kMostProductTerms = 32;

std::int64_t wrapping_add(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}

std::int64_t wrapping_mul(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}

// Products come first, as in `i * N + j`.
bool precedes(const Expr& a, const Expr& b) {
  return a.is(Op::Mul) != b.is(Op::Mul) ? a.is(Op::Mul) : compare(a, b) < 0;
}

void add_term(LinearForm& form, const Expr& atom, std::int64_t coefficient) {
  auto at = std::ranges::lower_bound(form.terms, atom, precedes, &LinearForm::Term::atom);
  if (at == form.terms.end() || at->atom != atom) at = form.terms.insert(at, {atom, 0});
  at->coefficient = wrapping_add(at->coefficient, coefficient);
  if (at->coefficient == 0) form.terms.erase(at);
}

Expr product_of(const std::vector<Expr>& factors) {
  if (factors.empty()) return Expr::integer(1);
  Expr product = factors.front();
  for (std::size_t i = 1; i < factors.size(); ++i) product = Expr::make(Op::Mul, {product, factors[i]});
  return product;
}

Expr atom_product(const Expr& a, const Expr& b) {
  std::vector<Expr> factors = flatten(Op::Mul, a);
  for (const Expr& factor : flatten(Op::Mul, b)) {
    factors.insert(std::ranges::upper_bound(factors, factor, precedes), factor);
  }
  return product_of(factors);
}

void accumulate(LinearForm& form, const Expr& expr, std::int64_t scale);

void accumulate_product(LinearForm& form, const Expr& expr, std::int64_t scale) {
  const LinearForm a = LinearForm::of(expr.operand(0));
  LinearForm b = LinearForm::of(expr.operand(1));
  if (a.terms.size() * b.terms.size() > kMostProductTerms) return add_term(form, expr, scale);
  form.add(a, wrapping_mul(scale, b.constant));
  b.constant = 0;
  form.add(b, wrapping_mul(scale, a.constant));
  for (const auto& [x, x_scale] : a.terms) {
    for (const auto& [y, y_scale] : b.terms) {
      add_term(form, atom_product(x, y), wrapping_mul(scale, wrapping_mul(x_scale, y_scale)));
    }
  }
}

void accumulate(LinearForm& form, const Expr& expr, std::int64_t scale) {
  switch (expr.op()) {
    case Op::Constant: form.constant = wrapping_add(form.constant, wrapping_mul(scale, expr.value().as_int())); return;
    case Op::Add:
    case Op::Sub:
      accumulate(form, expr.operand(0), scale);
      return accumulate(form, expr.operand(1), expr.is(Op::Add) ? scale : wrapping_mul(scale, -1));
    case Op::Neg: return accumulate(form, expr.operand(0), wrapping_mul(scale, -1));
    case Op::Mul: return accumulate_product(form, expr, scale);
    default: return add_term(form, expr, scale);
  }
}

Expr scaled(const Expr& atom, std::int64_t coefficient) {
  return coefficient == 1 ? atom : Expr::make(Op::Mul, {Expr::integer(coefficient), atom});
}

}  // namespace

LinearForm LinearForm::of(const Expr& expr) {
  LinearForm form;
  accumulate(form, expr, 1);
  return form;
}

void LinearForm::add(const LinearForm& other, std::int64_t scale) {
  constant = wrapping_add(constant, wrapping_mul(scale, other.constant));
  for (const Term& term : other.terms) add_term(*this, term.atom, wrapping_mul(scale, term.coefficient));
}

Expr LinearForm::to_expr() const {
  Expr sum;
  for (const auto& [atom, coefficient] : terms) {
    if (coefficient > 0) sum = sum ? Expr::make(Op::Add, {sum, scaled(atom, coefficient)}) : scaled(atom, coefficient);
  }
  const bool constant_first = !sum && (constant > 0 || terms.empty());
  if (constant_first) sum = Expr::integer(constant);
  for (const auto& [atom, coefficient] : terms) {
    if (coefficient > 0) continue;
    if (sum) {
      sum = Expr::make(Op::Sub, {sum, scaled(atom, wrapping_mul(coefficient, -1))});
    } else {
      sum = coefficient == -1 ? Expr::make(Op::Neg, {atom}) : scaled(atom, coefficient);
    }
  }
  if (constant_first || constant == 0) return sum;
  return constant > 0 ? Expr::make(Op::Add, {sum, Expr::integer(constant)})
                      : Expr::make(Op::Sub, {sum, Expr::integer(wrapping_mul(constant, -1))});
}

std::optional<Slope> slope_in(const Expr& expr, const std::string& variable) {
  if (!mentions(expr, variable)) return Slope{Expr::integer(0), expr};
  LinearForm rest = LinearForm::of(expr);
  LinearForm slope;
  for (const auto& [atom, coefficient] : rest.terms) {
    if (!mentions(atom, variable)) continue;
    std::vector<Expr> factors = flatten(Op::Mul, atom);
    const auto plain =
        std::erase_if(factors, [&](const Expr& f) { return f.is(Op::Variable) && f.name() == variable; });
    const Expr others = product_of(factors);
    if (plain != 1 || mentions(others, variable)) return std::nullopt;
    accumulate(slope, others, coefficient);
  }
  std::erase_if(rest.terms, [&](const LinearForm::Term& term) { return mentions(term.atom, variable); });
  return Slope{slope.to_expr(), rest.to_expr()};
}

std::optional<std::int64_t> constant_difference(const Expr& a, const Expr& b) {
  if (a == b) return 0;
  LinearForm difference = LinearForm::of(a);
  accumulate(difference, b, -1);
  return difference.terms.empty() ? std::optional(difference.constant) : std::nullopt;
}

}  // namespace sdfuse::core
