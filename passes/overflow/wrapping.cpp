#include "passes/overflow/wrapping.h"

#include <algorithm>

#include "analysis/analyses.h"
#include "graph/extremes.h"
#include "graph/linear.h"
#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

constexpr std::int64_t kLargestPlainConstant = std::int64_t{1} << 31;
constexpr std::int64_t kLargestPlainScale = std::int64_t{1} << 16;  // Of a product.

bool can_tell_wrapping(const Expr& expr) {
  const bool is_kind =
      is_comparison(expr.op()) || expr.is(Op::FloorDiv) || expr.is(Op::Mod) || expr.is(Op::Min) || expr.is(Op::Max);
  return is_kind && expr.operand(0).type() == Type::I64;
}

/// Arithmetic, and the marks that were on its terms.
struct Unmarked {
  Expr expr;
  bool had_needed_mark = false;
};

class Marker {
 public:
  explicit Marker(const Bounds& bounds) : bounds_(bounds) {}

  Expr mark(const Expr& expr, Position position) const {
    if (expr.operands().empty()) return expr;
    const Expr result = unmarked(expr, position).expr;
    return result == expr ? expr : result;
  }

 private:
  Unmarked unmarked(const Expr& expr, Position position) const {
    if (const Expr inner = wrapping_operand(expr)) {
      const Expr bare = unmarked(inner, Position::Value).expr;
      const bool wraps = bounds_.of(bare).wraps;
      // A bound may have been a guard, and rewrites go on to compute with it.
      if (wraps && position == Position::Bound && !bounds_.is_moderate(bare)) return {wrapping(bare)};
      return {bare, wraps};
    }
    if (const Expr inner = limited_operand(expr)) {
      const Expr value =
          position == Position::Bound || !wrapping_operand(inner) ? mark(inner, position) : as_operand(inner, position);
      return {value == inner ? expr : limited(value)};
    }
    const bool is_open_extreme = position == Position::Bound && (expr.is(Op::Min) || expr.is(Op::Max));
    const Position inside = position == Position::Value ? position : Position::Condition;
    bool had_needed_mark = false;
    const Expr rebuilt = map_operands(expr, [&](const Expr& operand) {
      if (operand.operands().empty()) return operand;
      if (can_tell_wrapping(expr) && !is_open_extreme) return as_operand(operand, inside);
      const bool is_term = is_ring_operation(expr) || (expr.is(Op::Select) && operand.type() == Type::I64);
      if (!is_term && !is_open_extreme) return mark(operand, expr.is(Op::Load) ? Position::Condition : inside);
      Unmarked term = unmarked(operand, position);
      had_needed_mark = had_needed_mark || term.had_needed_mark;
      return std::move(term.expr);
    });
    return {rebuilt, had_needed_mark};
  }

  Expr as_operand(const Expr& operand, Position position) const {
    const auto [bare, had_needed_mark] = unmarked(operand, position);
    const bool needs_mark = (is_ring_operation(bare) || bare.is(Op::Select)) && bounds_.of(bare).wraps &&
                            (position == Position::Value || had_needed_mark || !is_plain(bare));
    const Expr result = needs_mark ? wrapping(bare) : bare;
    return result == operand ? operand : result;
  }

  // Linear in the indices, with no large constant. With data in it, every term must be moderate.
  bool is_plain(const Expr& expr) const {
    const auto is_within = [](std::int64_t number, std::int64_t most) { return number > -most && number < most; };
    const LinearForm form = LinearForm::of(expr);
    return is_within(form.constant, kLargestPlainConstant) &&
           std::ranges::all_of(form.terms, [&](const LinearForm::Term& term) {
             const std::vector<Expr> factors = flatten(Op::Mul, term.atom);
             const auto is_index = [&](const Expr& factor) { return mentions_index(factor, bounds_); };
             const auto is_known = [&](const Expr& factor) {
               return (factor.is(Op::Variable) && !expr.has_load()) || bounds_.is_moderate(factor);
             };
             return is_within(term.coefficient, factors.size() > 1 ? kLargestPlainScale : kLargestPlainConstant) &&
                    std::ranges::count_if(factors, is_index) <= 1 && std::ranges::all_of(factors, is_known) &&
                    (factors.size() == 1 || !term.atom.has_load());
           });
  }

  const Bounds& bounds_;
};

Expr without_marks(const Expr& expr, bool (*is_needless)(const Expr&)) {
  if (!expr.has_load() || limited_operand(expr)) return expr;
  const Expr inner = wrapping_operand(expr);
  if (inner && is_needless(inner)) return without_marks(inner, is_needless);
  return map_operands(expr, [&](const Expr& operand) { return without_marks(operand, is_needless); });
}

Body marked_for_binding(const Body& body, const Bounds& bounds) {
  Body result = body;
  for (NodePtr& node : result.nodes) {
    const Position position = node->as<Loop>() != nullptr                                     ? Position::Bound
                              : node->as<Branch>() != nullptr || node->as<While>() != nullptr ? Position::Condition
                                                                                              : Position::Value;
    node = map_exprs(node, [&](const Expr& expr, Use) {
      Expr marked = with_wrapping_marked(expr, position, bounds);
      if (position == Position::Bound) return marked;
      return without_marks(marked, [](const Expr& value) { return !is_bound_like(value); });
    });
    node = map_bodies(node, [&](const Body& inner) { return marked_for_binding(inner, bounds); });
  }
  return result;
}

}  // namespace

Expr with_wrapping_marked(const Expr& expr, Position position, const Bounds& bounds) {
  return Marker(bounds).mark(expr, position);
}

Program with_wrapping_marked(const Program& program) {
  Program result = program;
  result.body = marked_for_binding(program.body, Bounds(program));
  return result;
}

Expr without_marks_on_data(const Expr& expr) {
  return without_marks(expr, [](const Expr&) { return true; });
}

bool mentions_index(const Expr& expr, const Bounds& bounds) {
  return any_part(expr, [&](const Expr& part) { return part.is(Op::Variable) && !bounds.is_symbol(part.name()); });
}

}  // namespace sdfuse::core
