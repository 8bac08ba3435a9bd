#include "analysis/instance.h"

#include <algorithm>
#include <numeric>

#include "graph/linear.h"

namespace sdfuse::core {
namespace {

bool is_arithmetic(const Expr& expr) {
  return expr.op() >= Op::Neg && expr.op() <= Op::Mul && expr.type() == Type::I64;
}

// Arithmetic on 64-bit data, as in a hash function, may wrap around. The solver's does not.
bool may_wrap(const Expr& expr) {
  constexpr std::int64_t kSafeFactor = 1 << 24;
  const auto is_wide = [](const Expr& part) {
    const std::int64_t constant = part.as_int().value_or(0);
    return (part.is(Op::Load) && size_of(part.type()) == 8) || constant > kSafeFactor || constant < -kSafeFactor;
  };
  if (any_part(expr, [](const Expr& part) { return part.is(Op::Variable); }) &&
      !any_part(expr, [](const Expr& part) { return part.is(Op::Load) && !part.operands().empty(); })) {
    return false;
  }
  return any_part(expr,
                  [&](const Expr& part) { return is_arithmetic(part) && part.has_load() && any_part(part, is_wide); });
}

bool has_integer_comparison(const Expr& condition) {
  if (condition.is(Op::And) || condition.is(Op::Or) || condition.is(Op::Not)) {
    return std::ranges::any_of(condition.operands(), has_integer_comparison);
  }
  return condition.is(Op::Constant) || (is_comparison(condition.op()) && condition.operand(0).type() == Type::I64);
}

struct Row {
  Expr number;  // difference == number * length + offset
  Expr length;
  Expr offset;
};

std::optional<Row> as_row(const Expr& difference, const std::string& stride) {
  const auto parts = slope_in(difference, stride);
  if (!parts) return std::nullopt;
  const LinearForm slope = LinearForm::of(parts->slope);
  if (slope.terms.empty()) return std::nullopt;
  std::int64_t scale = slope.constant;
  for (const auto& term : slope.terms) scale = std::gcd(scale, term.coefficient);
  const Expr number = floor_div(parts->slope, scale);
  // A padded row, as in i * (N + 2) + j, leaves a multiple of the row number in the rest.
  const LinearForm rest = LinearForm::of(parts->rest);
  const auto twin = std::ranges::find(rest.terms, slope.terms[0].atom, &LinearForm::Term::atom);
  const std::int64_t padding = twin == rest.terms.end() ? 0 : twin->coefficient / (slope.terms[0].coefficient / scale);
  return Row{number, Expr::variable(stride) * scale + padding, parts->rest - number * padding};
}

void require_zero(Solver& solver, const Facts& facts, const Expr& difference, Facts& equations) {
  const LinearForm form = LinearForm::of(difference);
  if (!form.terms.empty() && form.terms[0].atom.is(Op::Mul)) {
    for (const Expr& factor : flatten(Op::Mul, form.terms[0].atom)) {
      const auto row = factor.is(Op::Variable) ? as_row(difference, factor.name()) : std::nullopt;
      if (row && solver.proves(facts, both(less(row->offset, row->length), less(-row->offset, row->length)))) {
        require_zero(solver, facts, row->number, equations);
        return require_zero(solver, facts, row->offset, equations);
      }
    }
  }
  equations.push_back(Expr::make(Op::Eq, {difference, Expr::integer(0)}));
}

}  // namespace

Facts conditions_of(const Scope& scope) {
  if (const auto* branch = scope.node->as<Branch>()) {
    return flatten(Op::And, scope.otherwise ? negation(branch->condition) : branch->condition);
  }
  const auto* loop = scope.node->as<Loop>();
  if (loop == nullptr) return {};
  const Expr index = Expr::variable(loop->index);
  if (loop->step == 1) return {Expr::make(Op::Ge, {index, loop->begin}), Expr::make(Op::Lt, {index, loop->end})};
  return flatten(Op::And, in_range(*loop, index));
}

bool constrains_indices(const Expr& condition) {
  return has_integer_comparison(condition) && !(condition.has_load() && may_wrap(condition));
}

bool is_trusted(const Expr& condition) { return constrains_indices(condition) || !has_integer_comparison(condition); }

bool may_stop_early(const Node& node) {
  const auto* loop = node.as<Loop>();
  return node.as<While>() != nullptr || (loop != nullptr && !loop->is_map() && breaks_out(loop->body));
}

bool is_steady(const Expr& expr, const Changes& changes) {
  return !expr.has_load() ||
         !any_part(expr, [&](const Expr& part) { return part.is(Op::Load) && changes(*part.container()); });
}

// No declared name holds a NUL, so this one is free. It prints as `i'`.
std::string primed(const std::string& index) { return index + '\0'; }

std::vector<Expr> known_subscripts(const Site& site, const Changes& changes) {
  std::vector<Expr> subscripts = site.memlet.operands();
  for (Expr& subscript : subscripts) {
    if (is_region(site.use) || !is_steady(subscript, changes) || (subscript.has_load() && may_wrap(subscript)))
      subscript = {};
  }
  return subscripts;
}

Instance instance_of(const Site& site, const Changes& changes, const InstanceOptions& options) {
  Instance instance;
  for (const Scope* scope : scopes_of(site)) {
    if (const auto* loop = scope->node->as<Loop>()) {
      const bool is_primed = options.primed && std::ranges::count(options.unprimed, loop) == 0;
      instance.indices.push_back(is_primed ? primed(loop->index) : loop->index);
      if (is_primed) instance.renamed[loop->index] = Expr::variable(instance.indices.back());
    }
    for (const Expr& condition : conditions_of(*scope)) {
      if (constrains_indices(condition) && is_steady(condition, changes))
        instance.facts.push_back(instance.rename(condition));
    }
  }
  for (const Expr& subscript : known_subscripts(site, changes)) {
    instance.subscripts.push_back(subscript ? instance.rename(subscript) : subscript);
  }
  return instance;
}

Facts same_element(Solver& solver, const Facts& facts, const Instance& a, const Instance& b) {
  Facts equations;
  for (std::size_t d = 0; d < a.subscripts.size(); ++d) {
    if (a.subscripts[d] && b.subscripts[d]) require_zero(solver, facts, a.subscripts[d] - b.subscripts[d], equations);
  }
  return equations;
}

}  // namespace sdfuse::core
