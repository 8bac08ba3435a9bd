#include "io/dace/export/facts.h"

#include <algorithm>
#include <limits>

#include "graph/algebra.h"

namespace sdfuse::core::dace {
namespace {

// Each step of a proof cancels one term against one fact.
constexpr int kProofSteps = 5;

bool fits_int(std::int64_t value) {
  return value > std::numeric_limits<std::int32_t>::min() && value <= std::numeric_limits<std::int32_t>::max();
}

/// Such forms can be combined without overflow.
bool is_small(const LinearForm& form) {
  return fits_int(form.constant) &&
         std::ranges::all_of(form.terms, [](const LinearForm::Term& term) { return fits_int(term.coefficient); });
}

}  // namespace

Facts::Facts(const Program& program) {
  for (const Expr& assumption : program.assumptions) assume(simplify(assumption));
  for (const ContainerPtr& argument : program.arguments) {
    for (const Expr& extent : argument->shape) add(extent);
  }
}

void Facts::assume(const Expr& condition) {
  for (const Expr& part : flatten(Op::And, condition)) {
    if (!is_comparison(part.op()) || part.operand(0).type() != Type::I64) continue;
    const Expr excess = part.operand(0) - part.operand(1);
    if (part.is(Op::Ge) || part.is(Op::Eq)) add(excess);
    if (part.is(Op::Le) || part.is(Op::Eq)) add(-excess);
    if (part.is(Op::Gt)) add(excess - 1);
    if (part.is(Op::Lt)) add(-excess - 1);
  }
}

void Facts::add(const Expr& nonnegative) {
  if (nonnegative.has_load()) return;
  LinearForm form = LinearForm::of(nonnegative);
  const auto is_same = [&](const LinearForm& known) {
    return known.terms == form.terms && known.constant == form.constant;
  };
  if (is_small(form) && std::ranges::none_of(nonnegative_, is_same)) nonnegative_.push_back(std::move(form));
}

Facts Facts::inside(const Loop& loop) const {
  Facts result = *this;
  const Expr index = Expr::variable(loop.index);
  result.add(loop.step > 0 ? index - loop.begin : loop.begin - index);
  result.add((loop.step > 0 ? loop.end - index : index - loop.end) - 1);
  return result;
}

std::vector<LinearForm> Facts::facts_about(const Expr& atom, int steps) const {
  std::vector<LinearForm> facts = nonnegative_;
  const auto holds = [&](const Expr& operand) { return proves(LinearForm::of(operand), steps); };
  const bool keeps_sign = atom.is(Op::Mul) || atom.is(Op::FloorDiv) || atom.is(Op::Min);
  if (atom.is(Op::Abs) || (atom.is(Op::Mod) && holds(atom.operand(1))) ||
      (keeps_sign && std::ranges::all_of(atom.operands(), holds))) {
    facts.push_back(LinearForm::of(atom));
  }
  if (atom.is(Op::Min) || atom.is(Op::Max)) {
    for (const Expr& operand : atom.operands())
      facts.push_back(LinearForm::of(atom.is(Op::Max) ? atom - operand : operand - atom));
  }
  return facts;
}

bool Facts::proves(const LinearForm& form, int steps) const {
  if (form.terms.empty()) return form.constant >= 0;
  if (steps == 0 || !is_small(form)) return false;
  const LinearForm::Term& first = form.terms.front();
  return std::ranges::any_of(facts_about(first.atom, steps - 1), [&](const LinearForm& fact) {
    const auto match = std::ranges::find(fact.terms, first.atom, &LinearForm::Term::atom);
    if (match == fact.terms.end() || !is_small(fact)) return false;
    const std::int64_t times = first.coefficient / match->coefficient;
    if (times <= 0 || times * match->coefficient != first.coefficient) return false;
    LinearForm rest = form;
    rest.add(fact, -times);
    return proves(rest, steps - 1);
  });
}

bool Facts::is_nonnegative(const Expr& expr) const { return proves(LinearForm::of(expr), kProofSteps); }

bool Facts::is_symbolic(const Expr& expr) const {
  if (expr.is(Op::Constant)) return expr.type() == Type::I64 && fits_int(expr.value().as_int());
  if (!std::ranges::all_of(expr.operands(), [&](const Expr& operand) { return is_symbolic(operand); })) return false;
  if (is_comparison(expr.op())) return expr.operand(0).type() == Type::I64;
  switch (expr.op()) {
    case Op::Variable:
    case Op::Not:
    case Op::And:
    case Op::Or:
    case Op::Neg:
    case Op::Abs:
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Min:
    case Op::Max: return true;
    case Op::FloorDiv:
    case Op::Mod: return is_nonnegative(expr.operand(1) - 1);
    default: return false;
  }
}

}  // namespace sdfuse::core::dace
