#include "passes/overflow/limiter.h"

#include <algorithm>

#include "analysis/analyses.h"
#include "graph/extremes.h"
#include "graph/linear.h"
#include "graph/traverse.h"
#include "passes/overflow/wrapping.h"

namespace sdfuse::core {
namespace {

constexpr std::int64_t kLongestPlainStep = std::int64_t{1} << 31;

bool is_extreme(const Expr& expr) { return (expr.is(Op::Min) || expr.is(Op::Max)) && !limited_operand(expr); }

bool is_integer_test(const Expr& expr) { return is_comparison(expr.op()) && expr.operand(0).type() == Type::I64; }

// The number of iterations, for any bounds and step. More than kMostTrips would never end.
Expr safe_trip_count(const Loop& loop, const Bounds& bounds) {
  constexpr std::int64_t kMostTrips = std::int64_t{1} << 51;
  const Expr& low = loop.step > 0 ? loop.begin : loop.end;
  const Expr& high = loop.step > 0 ? loop.end : loop.begin;
  const Expr runs = less(as_stored(low), as_stored(high));
  if (std::abs(loop.step) < kLongestPlainStep && bounds.is_moderate(high - low)) {
    return low.has_load() ? select(runs, trip_count(loop), Expr::integer(0)) : trip_count(loop);
  }
  const auto number = [](std::int64_t value) { return Expr::integer(value, Type::U64); };
  Expr steps = converted(Type::U64, high) - converted(Type::U64, low) - number(1);
  if (std::abs(loop.step) > 1) steps = fold(Op::FloorDiv, {steps, number(std::abs(loop.step))});
  return select(runs, converted(Type::I64, minimum(steps, number(kMostTrips))) + 1, Expr::integer(0));
}

// `min(limited(a), N)` without its limits, or nothing if there is arithmetic on one.
Expr without_bare_limits(const Expr& bound) {
  if (Expr value = limited_operand(bound)) return value;
  if (!is_extreme(bound)) return has_limit(bound) ? Expr() : bound;
  const Expr first = without_bare_limits(bound.operand(0));
  const Expr second = without_bare_limits(bound.operand(1));
  return first && second ? fold(bound.op(), {first, second}) : Expr();
}

// An access that runs is in bounds, so the limits among the terms of its subscript are not reached.
Expr without_limited_terms(const Expr& subscript) {
  if (Expr value = limited_operand(subscript)) return value;
  return is_ring_operation(subscript) ? map_operands(subscript, without_limited_terms) : subscript;
}

}  // namespace

void Limiter::survey(const Body& body) {
  if (body == surveyed_) return;
  surveyed_ = body;
  bounds_.survey(body);
}

Body Limiter::limit(const Body& body) {
  if (body == last_result_) return body;
  survey(body);
  return last_result_ = limit_body(body);
}

Body Limiter::limit_body(const Body& body) {
  Body result = body;
  for (NodePtr& node : result.nodes) {
    const bool decides = node->as<Branch>() != nullptr || node->as<While>() != nullptr;
    const Position position = node->as<Loop>() != nullptr ? Position::Bound
                              : decides                   ? Position::Condition
                                                          : Position::Value;
    const NodePtr inside = map_bodies(node, [&](const Body& inner) { return limit_body(inner); });
    node = map_exprs(inside, [&](const Expr& expr, Use) {
      const Expr safe = limit_parts(with_wrapping_marked(expr, position, bounds_));
      return safe == expr ? expr : safe;
    });
    if (position == Position::Bound) node = limit_loop(node);
  }
  return result;
}

// Limits would change the values of an index that may itself be extreme, so such a loop counts from 0 instead.
NodePtr Limiter::limit_loop(const NodePtr& node) {
  const Loop& loop = *node->as<Loop>();
  if (std::abs(loop.step) < kLongestPlainStep && bounds_.has_moderate_index(loop)) {
    return map_exprs(node, [&](const Expr& bound, Use) { return limit_bound(bound); });
  }
  // An ordered loop that starts at a computed value is not solved for its index, and would get subscripts from data.
  const bool is_left_in_order = !loop.is_map() && std::abs(loop.step) == 1;
  if (!is_fixed_input(loop.begin) && (is_left_in_order || Effects(node).changes(loop.begin))) return node;
  const Expr index = loop.begin + Expr::variable(loop.index) * loop.step;
  return make_node(node->origin,
                   Loop{loop.kind, loop.index, Expr::integer(0), limit_bound(safe_trip_count(loop, bounds_)), 1,
                        substitute(loop.body, {{loop.index, index}}), loop.mapping});
}

Expr Limiter::limit_bound(const Expr& bound) {
  Expr result = moderated(bound, Reach::Anything);
  if (result == bound) return bound;
  if (has_limit(result) && !has_limit(bound)) as_written_.try_emplace(result, bound);
  return result;
}

// Subscripts get the same limits as bounds, so that the two can still be seen to agree.
Expr Limiter::limit_parts(const Expr& expr) {
  const Expr rebuilt = map_operands(expr, [&](const Expr& operand) {
    const Expr inner = limit_parts(operand);
    return expr.is(Op::Load) ? moderated(inner, Reach::Inputs) : inner;
  });
  return is_integer_test(rebuilt) ? limit_test(rebuilt) : rebuilt;
}

// Rewrites solve a test for an index. With extremes on both sides they must not.
Expr Limiter::limit_test(const Expr& test) {
  const Expr& left = test.operand(0);
  const Expr& right = test.operand(1);
  if (!mentions_index(test, bounds_) || !is_bound_like(test)) return test;
  const bool is_left_moderate = bounds_.is_moderate(left);
  const bool is_right_moderate = bounds_.is_moderate(right);
  if (!is_left_moderate && !is_right_moderate) {
    return map_operands(test, [&](const Expr& side) {
      return mentions_index(side, bounds_) && !wrapping_operand(side) ? wrapping(side) : side;
    });
  }
  const Expr& outer = is_left_moderate ? right : left;
  if (is_left_moderate != is_right_moderate && std::abs(limited(outer).as_int().value_or(0)) == kIndexLimit) {
    const Expr zero = Expr::integer(0);
    return fold(test.op(), {is_left_moderate ? zero : left, is_right_moderate ? zero : right});
  }
  return map_operands(test, [&](const Expr& side) { return limit_bound(side); });
}

// The moderate terms, plus a limit on the sum of the others.
Expr Limiter::moderated(const Expr& expr, Reach reach) const {
  const auto is_choice = [](const Expr& part) { return part.is(Op::Min) || part.is(Op::Max); };
  if (bounds_.is_moderate(expr) && !any_part(expr, is_choice)) return expr;
  const LinearForm form = LinearForm::of(expr);
  LinearForm moderate;
  LinearForm extreme;
  (bounds_.is_moderate(Expr::integer(form.constant)) ? moderate : extreme).constant = form.constant;
  for (const auto& [atom, coefficient] : form.terms) {
    if (!bounds_.is_moderate(atom * coefficient)) {
      extreme.add(LinearForm::of(atom), coefficient);
    } else if (const Expr value = limited_operand(atom)) {
      moderate.add(LinearForm::of(moderated(value, Reach::Anything)), coefficient);
    } else {
      moderate.add(LinearForm::of(is_extreme(atom) ? moderated_extreme(atom, reach) : atom), coefficient);
    }
  }
  const bool is_single = extreme.constant == 0 && extreme.terms.size() == 1 &&
                         (extreme.terms[0].coefficient == 1 || extreme.terms[0].coefficient == -1);
  const Expr sum = is_single ? extreme.terms[0].atom : extreme.to_expr();
  const bool may_limit = reach == Reach::Anything || (is_single && is_bound_like(sum) && !mentions_index(sum, bounds_));
  const Expr safe = is_single && is_extreme(sum) ? moderated_extreme(sum, reach) : may_limit ? limited(sum) : sum;
  moderate.add(LinearForm::of(safe), is_single ? extreme.terms[0].coefficient : 1);
  return moderate.terms == form.terms && moderate.constant == form.constant ? expr : moderate.to_expr();
}

Expr Limiter::moderated_extreme(const Expr& extreme, Reach reach) const {
  const std::int64_t neutral = extreme.is(Op::Min) ? kIndexLimit : -kIndexLimit;
  Expr result;
  for (const Expr& operand : flatten(extreme.op(), extreme)) {
    const Expr arm = moderated(operand, reach);
    if (arm.as_int() != neutral) result = result ? fold(extreme.op(), {result, arm}) : arm;
  }
  return result ? result : Expr::integer(neutral);
}

Body Limiter::relax(const Body& body, Loops which) {
  survey(body);
  return relax_body(body, which);
}

// A loop gets back both of its bounds or neither: one that is limited could otherwise fall short of the other.
Body Limiter::relax_body(const Body& body, Loops which) const {
  Body result = body;
  for (NodePtr& node : result.nodes) {
    node = map_bodies(node, [&](const Body& inner) { return relax_body(inner, which); });
    const auto* loop = node->as<Loop>();
    if (loop != nullptr && (has_limit(loop->begin) || has_limit(loop->end)) &&
        (which == Loops::All || (loop->mapping.level == Mapping::Level::None && std::abs(loop->step) == 1))) {
      Loop plain = *loop;
      plain.begin = relaxed(loop->begin);
      plain.end = relaxed(loop->end);
      if (plain.begin && plain.end && bounds_.has_moderate_index(plain))
        node = make_node(node->origin, std::move(plain));
    }
    node = map_exprs(node, [&](const Expr& expr, Use) {
      return node->as<Loop>() != nullptr ? relax_parts(expr) : without_marks_on_data(relax_parts(expr));
    });
  }
  return result;
}

Expr Limiter::relax_parts(const Expr& expr) const {
  Expr rebuilt = map_operands(expr, [&](const Expr& operand) {
    return expr.is(Op::Load) ? without_limited_terms(relax_parts(operand)) : relax_parts(operand);
  });
  if (!is_integer_test(rebuilt) || has_limit(rebuilt.operand(0)) == has_limit(rebuilt.operand(1))) return rebuilt;
  if (!std::ranges::all_of(rebuilt.operands(), [&](const Expr& side) { return bounds_.is_moderate(side); }))
    return rebuilt;
  return map_operands(rebuilt, [&](const Expr& side) {
    // In a test, arithmetic on data would count as wrapping.
    const Expr plain = side.has_load() ? without_bare_limits(side) : relaxed(side);
    return plain ? plain : side;
  });
}

Expr Limiter::relaxed(const Expr& bound) const {
  if (!has_limit(bound)) return bound;
  const auto written = as_written_.find(bound);
  if (written == as_written_.end()) return without_bare_limits(bound);
  // The containers may have been moved since.
  std::unordered_map<std::string, ContainerPtr> current;
  for_each_part(bound, [&](const Expr& part) {
    if (part.is(Op::Load)) current.emplace(part.name(), part.container());
  });
  const auto is_gone = [&](const Expr& part) { return part.is(Op::Load) && !current.contains(part.name()); };
  if (any_part(written->second, is_gone)) return without_bare_limits(bound);
  return transform(written->second, [&](const Expr& part) {
    return part.is(Op::Load) ? Expr::load(current.at(part.name()), part.operands()) : part;
  });
}

}  // namespace sdfuse::core
