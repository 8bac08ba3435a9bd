#include "graph/algebra.h"

#include <algorithm>

#include "graph/extremes.h"
#include "graph/linear.h"

namespace sdfuse::core {
namespace {

bool is_constant(const Expr& expr) { return expr.is(Op::Constant); }

// `i * i * i`, which outgrows 64 bits at ordinary sizes.
bool is_high_power(const Expr& expr) {
  if (!expr.is(Op::Mul)) return false;
  const std::vector<Expr> factors = flatten(Op::Mul, expr);
  return std::ranges::any_of(factors, [&](const Expr& factor) { return std::ranges::count(factors, factor) > 2; });
}

// Index arithmetic is promised not to overflow. Arithmetic on loaded data is not, nor is a hash of an index.
bool is_index_arithmetic(const Expr& expr) {
  constexpr std::int64_t kWideConstant = std::int64_t{1} << 31;
  const auto is_hash = [](const auto& self, const Expr& part) -> bool {
    if (limited_operand(part) || wrapping_operand(part)) return false;
    const std::int64_t constant = part.as_int().value_or(0);
    return part.is(Op::Shl) || part.is(Op::PowInt) || constant >= kWideConstant || constant <= -kWideConstant ||
           is_high_power(part) ||
           std::ranges::any_of(part.operands(), [&](const Expr& operand) { return self(self, operand); });
  };
  return expr.type() == Type::I64 && !expr.has_load() && !is_hash(is_hash, expr);
}

// Takes the multiples of the divisor out: (4 * i + j + 4) // 4 is i + j // 4 + 1.
Expr fold_division(const Expr& raw) {
  const std::int64_t divisor = raw.operand(1).as_int().value_or(0);
  if (divisor <= 0 || !is_index_arithmetic(raw)) return raw;
  LinearForm rest = LinearForm::of(raw.operand(0));
  LinearForm whole;
  for (const auto& [atom, coefficient] : rest.terms) {
    if (coefficient % divisor == 0) whole.terms.push_back({atom, coefficient / divisor});
  }
  if (rest.constant % divisor == 0) whole.constant = rest.constant / divisor;
  rest.add(whole, -divisor);
  Expr remainder = rest.terms.empty()
                       ? Expr::constant(apply(raw.op(), Value::integer(rest.constant), Value::integer(divisor)))
                       : Expr::make(raw.op(), {rest.to_expr(), raw.operand(1)});
  if (raw.is(Op::Mod)) return remainder;
  whole.add(LinearForm::of(remainder));
  return whole.to_expr();
}

// Of operands a constant apart, only the extreme one matters.
Expr fold_extreme(const Expr& raw) {
  std::vector<Expr> kept;
  for (const Expr& operand : flatten(raw.op(), raw)) {
    const auto rival = std::ranges::find_if(kept, [&](const Expr& other) {
      return other == operand ||
             (constant_difference(operand, other) && is_index_arithmetic(other) && is_index_arithmetic(operand));
    });
    if (rival == kept.end()) {
      kept.push_back(operand);
    } else if ((constant_difference(operand, *rival).value_or(0) < 0) == raw.is(Op::Min)) {
      *rival = operand;
    }
  }
  Expr result = kept.front();
  for (std::size_t i = 1; i < kept.size(); ++i) result = Expr::make(raw.op(), {result, kept[i]});
  return result;
}

Expr fold_index(const Expr& raw) {
  switch (raw.op()) {
    case Op::Neg:
    case Op::Add:
    case Op::Sub:
    case Op::Mul: return LinearForm::of(raw).to_expr();
    case Op::FloorDiv:
    case Op::Mod: return fold_division(raw);
    case Op::Min:
    case Op::Max: return fold_extreme(raw);
    default: break;
  }
  if (!is_comparison(raw.op()) || raw.has_load()) return raw;
  const auto difference = constant_difference(raw.operand(0), raw.operand(1));
  if (!difference || (*difference != 0 && !std::ranges::all_of(raw.operands(), is_index_arithmetic))) return raw;
  return Expr::constant(apply(raw.op(), Value::integer(*difference), Value::integer(0)));
}

Op opposite(Op comparison) {
  switch (comparison) {
    case Op::Eq: return Op::Ne;
    case Op::Ne: return Op::Eq;
    case Op::Lt: return Op::Ge;
    case Op::Le: return Op::Gt;
    case Op::Gt: return Op::Le;
    default: return Op::Lt;
  }
}

Expr fold_logic(const Expr& raw) {
  const Expr& a = raw.operand(0);
  if (raw.is(Op::Not)) {
    if (a.is(Op::Not)) return a.operand(0);
    const bool is_total_order = is_comparison(a.op()) && !is_float(a.operand(0).type());
    return is_total_order ? Expr::make(opposite(a.op()), a.operands()) : raw;
  }
  const Expr& b = raw.operand(1);
  if (raw.is(Op::Select)) {
    if (is_constant(a)) return a.is_true() ? b : raw.operand(2);
    return b == raw.operand(2) ? b : raw;
  }
  const bool neutral = raw.is(Op::And);
  if (is_constant(a)) return a.is_true() == neutral ? b : a;
  if (is_constant(b)) return b.is_true() == neutral ? a : b;
  return a == b ? a : raw;
}

bool holds_all_of(Type wide, Type narrow) {
  if (narrow == Type::Bool) return true;
  return size_of(wide) > size_of(narrow) && promote(wide, narrow) == wide;
}

/// `i64(c) == 1`, as a front end without bools writes `c`.
Expr tested_condition(const Expr& raw) {
  if (!is_comparison(raw.op()) || !raw.operand(0).is(Op::Cast) || !is_constant(raw.operand(1))) return {};
  const Expr& condition = raw.operand(0).operand(0);
  if (condition.type() != Type::Bool) return {};
  const auto holds_for = [&](bool value) {
    return apply(raw.op(), convert(Value::boolean(value), raw.operand(0).type()), raw.operand(1).value()).as_bool();
  };
  if (holds_for(true) == holds_for(false)) return Expr::boolean(holds_for(true));
  return holds_for(true) ? condition : negation(condition);
}

Expr folded(const Expr& raw) {
  if (raw.op() <= Op::Load) return raw;
  const auto& operands = raw.operands();
  if (raw.is(Op::Cast)) return converted(raw.type(), operands[0]);
  // Math functions stay, since the target's library decides their last bits.
  if (!raw.is(Op::Select) && !is_math_function(raw.op()) && std::ranges::all_of(operands, is_constant)) {
    return Expr::constant(operands.size() == 1 ? apply(raw.op(), operands[0].value())
                                               : apply(raw.op(), operands[0].value(), operands[1].value()));
  }
  if (raw.op() <= Op::Or) return fold_logic(raw);
  if (Expr condition = tested_condition(raw)) return condition;
  return operands[0].type() == Type::I64 ? fold_index(raw) : raw;
}

}  // namespace

Expr fold(Op op, std::vector<Expr> operands) { return folded(Expr::make(op, std::move(operands))); }

Expr converted(Type type, const Expr& operand) {
  if (operand.type() == type) return operand;
  if (is_constant(operand)) return Expr::constant(convert(operand.value(), type));
  if (operand.is(Op::Cast) && holds_all_of(operand.type(), operand.operand(0).type()) &&
      (!is_float(operand.type()) || is_float(type) || type == operand.operand(0).type())) {
    return converted(type, operand.operand(0));
  }
  return Expr::cast(type, operand);
}

Expr simplify(const Expr& expr) {
  return transform(expr, [](const Expr& part) {
    const Expr result = folded(part);
    return result == part ? part : result;
  });
}

Expr operator+(const Expr& a, const Expr& b) { return fold(Op::Add, {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return fold(Op::Sub, {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return fold(Op::Mul, {a, b}); }
Expr operator-(const Expr& a) { return fold(Op::Neg, {a}); }
Expr operator+(const Expr& a, std::int64_t b) { return b == 0 ? a : a + Expr::integer(b); }
Expr operator-(const Expr& a, std::int64_t b) { return b == 0 ? a : a - Expr::integer(b); }
Expr operator*(const Expr& a, std::int64_t b) { return b == 1 ? a : a * Expr::integer(b); }
Expr floor_div(const Expr& a, std::int64_t b) { return b == 1 ? a : fold(Op::FloorDiv, {a, Expr::integer(b)}); }
Expr ceil_div(const Expr& a, std::int64_t b) { return floor_div(a + (b - 1), b); }
Expr floor_mod(const Expr& a, std::int64_t b) {
  return b == 1 ? Expr::integer(0) : fold(Op::Mod, {a, Expr::integer(b)});
}
Expr minimum(const Expr& a, const Expr& b) { return fold(Op::Min, {a, b}); }
Expr maximum(const Expr& a, const Expr& b) { return fold(Op::Max, {a, b}); }

Expr equal(const Expr& a, const Expr& b) { return fold(Op::Eq, {a, b}); }
Expr less(const Expr& a, const Expr& b) { return fold(Op::Lt, {a, b}); }
Expr at_most(const Expr& a, const Expr& b) { return fold(Op::Le, {a, b}); }
Expr greater(const Expr& a, const Expr& b) { return fold(Op::Gt, {a, b}); }
Expr at_least(const Expr& a, const Expr& b) { return fold(Op::Ge, {a, b}); }
Expr both(const Expr& a, const Expr& b) { return fold(Op::And, {a, b}); }
Expr either(const Expr& a, const Expr& b) { return fold(Op::Or, {a, b}); }
Expr negation(const Expr& condition) { return fold(Op::Not, {condition}); }
Expr select(const Expr& condition, const Expr& then, const Expr& otherwise) {
  return fold(Op::Select, {condition, then, otherwise});
}

std::vector<Expr> flatten(Op op, const Expr& expr) {
  if (!expr.is(op) || limited_operand(expr)) return {expr};
  std::vector<Expr> parts = flatten(op, expr.operand(0));
  for (Expr& part : flatten(op, expr.operand(1))) parts.push_back(std::move(part));
  return parts;
}

void for_each_part(const Expr& expr, const std::function<void(const Expr&)>& visit) {
  visit(expr);
  for (const Expr& operand : expr.operands()) for_each_part(operand, visit);
}

bool any_part(const Expr& expr, const std::function<bool(const Expr&)>& test) {
  return test(expr) || std::ranges::any_of(expr.operands(), [&](const Expr& part) { return any_part(part, test); });
}

bool mentions(const Expr& expr, const std::string& name) {
  if ((expr.is(Op::Variable) || expr.is(Op::Load)) && expr.name() == name) return true;
  return std::ranges::any_of(expr.operands(), [&](const Expr& part) { return mentions(part, name); });
}

bool has_array_load(const Expr& expr) {
  return expr.has_load() &&
         any_part(expr, [](const Expr& part) { return part.is(Op::Load) && !part.operands().empty(); });
}

bool always_evaluates(const Expr& expr, const Expr& part) {
  if (expr == part) return true;
  if (is_lazy(expr.op())) return always_evaluates(expr.operand(0), part);
  return std::ranges::any_of(expr.operands(), [&](const Expr& operand) { return always_evaluates(operand, part); });
}

Expr map_operands(const Expr& expr, const ExprRewrite& rewrite) {
  std::vector<Expr> operands;
  for (std::size_t i = 0; i < expr.operands().size(); ++i) {
    Expr operand = rewrite(expr.operand(i));
    if (operand.same_object(expr.operand(i))) continue;
    if (operands.empty()) operands = expr.operands();
    operands[i] = std::move(operand);
  }
  return operands.empty() ? expr : folded(expr.with_operands(std::move(operands)));
}

Expr transform(const Expr& expr, const ExprRewrite& rewrite) {
  if (expr.operands().empty()) return rewrite(expr);
  const Expr rebuilt = map_operands(expr, [&](const Expr& operand) { return transform(operand, rewrite); });
  // Folding may have produced a leaf or a Load that was rewritten already.
  const bool is_old_part = rebuilt.op() <= Op::Load && !expr.is(Op::Load);
  return is_old_part ? rebuilt : rewrite(rebuilt);
}

Expr substitute(const Expr& expr, const Substitution& values) {
  if (!expr.is(Op::Variable)) return map_operands(expr, [&](const Expr& part) { return substitute(part, values); });
  const auto found = values.find(expr.name());
  return found == values.end() ? expr : found->second;
}

std::optional<std::int64_t> evaluate(const Expr& expr, const std::map<std::string, std::int64_t>& variables) {
  const Expr value = transform(expr, [&](const Expr& part) {
    const auto found = part.is(Op::Variable) ? variables.find(part.name()) : variables.end();
    return found == variables.end() ? folded(part) : Expr::integer(found->second);
  });
  if (!is_constant(value) || is_float(value.type())) return std::nullopt;
  return value.value().as_int();
}

}  // namespace sdfuse::core
