#include "analysis/solver/presburger.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/extremes.h"

namespace sdfuse::core {
namespace {

using Kind = Clause::Kind;

// Beyond this, arithmetic on the coefficients themselves could wrap.
constexpr std::int64_t kLargestNumber = std::int64_t{1} << 48;
// No declared name is empty or starts with a NUL.
constexpr char kQuotientMark = '\0';

bool is_small(std::int64_t number) { return number > -kLargestNumber && number < kLargestNumber; }

Clause join(Kind kind, Clause a, Clause b) {
  Clause joined{.kind = kind};
  joined.parts.push_back(std::move(a));
  joined.parts.push_back(std::move(b));
  return joined;
}

LinearForm plus(LinearForm form, const LinearForm& other, std::int64_t scale, std::int64_t constant = 0) {
  form.add(other, scale);
  form.add({.constant = constant});
  return form;
}

LinearForm difference_of(const Expr& a, const Expr& b) { return plus(LinearForm::of(a), LinearForm::of(b), -1); }

bool is_constant_division(const Expr& atom) {
  return (atom.is(Op::FloorDiv) || atom.is(Op::Mod)) && atom.operand(1).as_int().value_or(0) > 0;
}

bool is_piecewise(const Expr& atom) { return atom.is(Op::Min) || atom.is(Op::Max) || atom.is(Op::Select); }

void append_conjuncts(Clause clause, std::vector<Clause>& conjuncts) {
  if (clause.kind != Kind::All) return conjuncts.push_back(std::move(clause));
  for (Clause& part : clause.parts) append_conjuncts(std::move(part), conjuncts);
}

}  // namespace

void ClauseBuilder::require(const Expr& expr, std::vector<Clause>& conjuncts) {
  append_conjuncts(condition(expr, true), conjuncts);
  for (Clause& definition : definitions_) append_conjuncts(std::move(definition), conjuncts);
  definitions_.clear();
}

int ClauseBuilder::unknown_for(const Expr& atom) {
  const auto [entry, is_new] = unknowns_.try_emplace(atom, static_cast<int>(atoms_.size()));
  if (is_new) atoms_.push_back(atom);
  return entry->second;
}

bool ClauseBuilder::is_quotient(int unknown) const {
  const Expr& atom = atoms_[unknown];
  return atom.is(Op::Variable) && atom.name().starts_with(kQuotientMark);
}

Clause ClauseBuilder::condition(const Expr& expr, bool holds) {
  if (expr.is(Op::Constant)) return {.kind = expr.is_true() == holds ? Kind::All : Kind::Any};
  if (expr.is(Op::Not)) return condition(expr.operand(0), !holds);
  if (expr.is(Op::And) || expr.is(Op::Or)) {
    Clause first = condition(expr.operand(0), holds);
    return join(expr.is(Op::And) == holds ? Kind::All : Kind::Any, std::move(first), condition(expr.operand(1), holds));
  }
  if (is_comparison(expr.op()) && expr.operand(0).type() == Type::I64) {
    const Op op = holds ? expr.op() : negation(expr).op();
    return comparison(op, difference_of(expr.operand(0), expr.operand(1)));
  }
  // Any other condition is an unknown that is positive when it holds.
  return {.kind = Kind::NonNegative, .terms = {{unknown_for(expr), holds ? 1 : -1}}, .constant = holds ? -1 : 0};
}

Clause ClauseBuilder::comparison(Op op, LinearForm difference) {
  switch (op) {
    case Op::Eq: return constraint(Kind::Zero, std::move(difference));
    case Op::Ge: return constraint(Kind::NonNegative, std::move(difference));
    case Op::Gt: return constraint(Kind::NonNegative, plus({}, difference, 1, -1));
    case Op::Le: return constraint(Kind::NonNegative, plus({}, difference, -1));
    case Op::Lt: return constraint(Kind::NonNegative, plus({}, difference, -1, -1));
    default: {
      Clause below = comparison(Op::Lt, difference);
      return join(Kind::Any, std::move(below), comparison(Op::Gt, std::move(difference)));
    }
  }
}

Clause ClauseBuilder::constraint(Kind kind, LinearForm form) {
  if (--budget_ <= 0) return {};
  const auto special = std::ranges::find_if(form.terms, [](const LinearForm::Term& term) {
    return is_piecewise(term.atom) || is_constant_division(term.atom);
  });
  if (special != form.terms.end()) {
    const LinearForm::Term term = std::move(*special);
    form.terms.erase(special);
    if (const Expr value = limited_operand(term.atom)) {
      return constraint(kind, plus(std::move(form), LinearForm::of(value), term.coefficient));
    }
    if (is_piecewise(term.atom)) return case_split(kind, form, term);
    return constraint(kind, plus(std::move(form), with_quotient(term.atom), term.coefficient));
  }
  if (!is_small(form.constant)) budget_ = 0;
  if (form.terms.empty())
    return {.kind = (kind == Kind::Zero ? form.constant == 0 : form.constant >= 0) ? Kind::All : Kind::Any};
  Clause clause{.kind = kind, .constant = form.constant};
  for (const auto& [atom, coefficient] : form.terms) {
    if (!is_small(coefficient)) budget_ = 0;
    clause.terms.push_back({unknown_for(atom), coefficient});
  }
  return clause;
}

Clause ClauseBuilder::case_split(Kind kind, const LinearForm& rest, const LinearForm::Term& term) {
  const Expr& atom = term.atom;
  const std::size_t first = atom.is(Op::Select) ? 1 : 0;
  Clause a = constraint(kind, plus(rest, LinearForm::of(atom.operand(first)), term.coefficient));
  Clause b = constraint(kind, plus(rest, LinearForm::of(atom.operand(first + 1)), term.coefficient));
  if (kind == Kind::NonNegative && !atom.is(Op::Select)) {
    return join(atom.is(Op::Min) == (term.coefficient > 0) ? Kind::All : Kind::Any, std::move(a), std::move(b));
  }
  const Expr takes_first =
      atom.is(Op::Select) ? atom.operand(0) : Expr::make(atom.is(Op::Min) ? Op::Le : Op::Ge, atom.operands());
  Clause with_a = join(Kind::All, condition(takes_first, true), std::move(a));
  return join(Kind::Any, std::move(with_a), join(Kind::All, condition(takes_first, false), std::move(b)));
}

LinearForm ClauseBuilder::with_quotient(const Expr& division) {
  const std::int64_t divisor = division.operand(1).value().as_int();
  const LinearForm quotient = LinearForm::of(Expr::variable(kQuotientMark + std::to_string(quotients_++)));
  const LinearForm remainder = plus(LinearForm::of(division.operand(0)), quotient, -divisor);
  Clause low = constraint(Kind::NonNegative, remainder);
  Clause high = constraint(Kind::NonNegative, plus({}, remainder, -1, divisor - 1));
  definitions_.push_back(join(Kind::All, std::move(low), std::move(high)));
  return division.is(Op::Mod) ? remainder : quotient;
}

}  // namespace sdfuse::core
