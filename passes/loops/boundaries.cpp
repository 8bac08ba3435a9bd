#include "passes/loops/boundaries.h"

#include <algorithm>

#include "analysis/estimate/prices.h"
#include "analysis/instance.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "graph/make.h"

namespace sdfuse::core {
namespace {

/// The iterations in which all tests that it has decided have the outcome that it gave them.
class Interior {
 public:
  /// Without `bounds` it leaves the tests of the loop's own index alone.
  Interior(const Loop& loop, const Place& place, const Bounds* bounds = nullptr, std::int64_t widest = 0)
      : loop_(loop), place_(place), bounds_(bounds), widest_(widest), begin_(loop.begin), end_(loop.end) {}

  /// The body for the interior, which shrinks as needed.
  Body simplified(const Body& body) {
    Body result{.locals = body.locals};
    for (const NodePtr& original : body.nodes) {
      const NodePtr node = map_exprs(original, [&](const Expr& expr, Use) { return simplified(expr); });
      const auto* branch = node->as<Branch>();
      if (branch != nullptr && branch->condition.is(Op::Constant)) {
        append(result, simplified(branch->condition.is_true() ? branch->then : branch->otherwise));
      } else {
        result.nodes.push_back(map_bodies(node, [&](const Body& inner) { return simplified(inner); }));
      }
    }
    return result;
  }

  bool starts_late() const { return begin_ != loop_.begin; }
  bool ends_early() const { return end_ != loop_.end; }
  /// The tests that do not depend on the loop's index.
  const Expr& condition() const { return condition_; }
  const Expr& begin() const { return begin_; }
  const Expr& end() const { return end_; }

 private:
  // Tests of outer indices go first: they may settle a condition without shrinking the range.
  Expr simplified(const Expr& expr) {
    Expr outer = transform(expr, [&](const Expr& part) {
      return is_index_test(part) && !mentions(part, loop_.index) ? decide_outer(part) : part;
    });
    if (bounds_ == nullptr) return outer;
    return transform(outer, [&](const Expr& part) {
      if (!mentions(part, loop_.index) || part.has_load()) return part;
      if (is_index_test(part)) return decide_inner(part);
      return part.type() == Type::I64 ? without_wrapping(part) : part;
    });
  }

  static bool is_index_test(const Expr& expr) {
    return is_comparison(expr.op()) && expr.operand(0).type() == Type::I64 && !expr.has_load() &&
           constrains_indices(expr);
  }

  Expr decide_outer(const Expr& test) {
    const auto outcome = place_.estimate.value(test);
    if (!outcome) return test;
    const Expr needed = *outcome != 0 ? test : negation(test);
    const std::vector<Expr> known = flatten(Op::And, condition_);
    if (std::ranges::find(known, needed) == known.end()) condition_ = both(condition_, needed);
    return Expr::boolean(*outcome != 0);
  }

  Expr decide_inner(const Expr& test) {
    const auto difference = slope_in(test.operand(0) - test.operand(1), loop_.index);
    const std::int64_t slope = difference ? difference->slope.as_int().value_or(0) : 0;
    if (!difference || (slope != 1 && slope != -1) || !bounds_->is_moderate(difference->rest)) return test;
    // The two sides are equal at `crossing`, so the outcome is constant on either side of it.
    const Expr crossing = difference->rest * -slope;
    const auto outcome_at = [&](std::int64_t offset) {
      return apply(test.op(), Value::integer(offset * slope), Value::integer(0)).as_bool();
    };
    const auto from_begin = place_.estimate.value(crossing - loop_.begin);
    const auto to_end = place_.estimate.value(loop_.end - crossing);
    if (!from_begin || !to_end || std::min(*from_begin, *to_end) > widest_) return test;
    if (*from_begin < *to_end) {
      begin_ = maximum(begin_, outcome_at(0) == outcome_at(1) ? crossing : crossing + 1);
      return Expr::boolean(outcome_at(1));
    }
    end_ = minimum(end_, outcome_at(0) == outcome_at(-1) ? crossing + 1 : crossing);
    return Expr::boolean(outcome_at(-1));
  }

  Expr decide(const Expr& test) {
    return is_index_test(test) && mentions(test, loop_.index) ? decide_inner(test) : test;
  }

  Expr without_wrapping(const Expr& expr) {
    if (!expr.is(Op::Min) && !expr.is(Op::Max) && !expr.is(Op::Mod)) return expr;
    const Expr& a = expr.operand(0);
    const Expr& b = expr.operand(1);
    if (!expr.is(Op::Mod)) {
      const Expr takes_first = decide(expr.is(Op::Min) ? at_most(a, b) : at_least(a, b));
      return takes_first.is(Op::Constant) ? select(takes_first, a, b) : expr;
    }
    // `(i + 1) % N` and `(i - 1 + N) % N`
    for (const Expr& rest : {a, a - b}) {
      Interior trial = *this;
      if (trial.decide(at_least(rest, Expr::integer(0))).is_true() && trial.decide(less(rest, b)).is_true()) {
        begin_ = trial.begin_;
        end_ = trial.end_;
        return rest;
      }
    }
    return expr;
  }

  const Loop& loop_;
  const Place& place_;
  const Bounds* bounds_;
  std::int64_t widest_;
  Expr condition_ = Expr::boolean(true);
  Expr begin_;
  Expr end_;
};

}  // namespace

Body with_steady_states(const Body& body, const Loop& map, std::int64_t largest, const Place& place,
                        NameSupply& names) {
  Body result = body;
  for (NodePtr& node : result.nodes) {
    const auto* loop = node->as<Loop>();
    node = map_bodies(node, [&, outer = node](const Body& inner) {
      const Place inside = place.inside(*outer, inner);
      if (loop == nullptr || any_node(inner, is_loop)) return with_steady_states(inner, map, largest, inside, names);
      if (code_size(inner) > largest) return inner;
      Interior interior(map, inside);
      const Body steady = with_fresh_names(interior.simplified(inner), names);
      if (interior.condition().is_true()) return inner;
      return body_of({make_node(outer->origin, Branch{interior.condition(), steady, inner})});
    });
  }
  return result;
}

std::optional<Body> split_guards(const NodePtr& map, std::int64_t widest, const Place& place, const Bounds& bounds,
                                 NameSupply& names, const MapScheduler& schedule) {
  const Origin& origin = map->origin;
  const Loop& loop = *map->as<Loop>();
  Interior interior(loop, place, &bounds, widest);
  const Body inner = interior.simplified(loop.body);
  if (inner == loop.body) return std::nullopt;
  const auto piece = [&](const Body& body, const Expr& begin, const Expr& end) {
    if (body.nodes.empty()) return Body{};
    return schedule(with_fresh_names(body_of({make_map(origin, loop.index, begin, end, body)}), names).nodes[0], place);
  };
  if (!interior.starts_late() && !interior.ends_early()) {
    if (interior.condition().is_true()) return piece(inner, loop.begin, loop.end);
    return body_of({make_node(origin, Branch{interior.condition(), piece(inner, loop.begin, loop.end),
                                             piece(loop.body, loop.begin, loop.end)})});
  }

  const Expr late = interior.starts_late() ? minimum(interior.begin(), loop.end) : loop.begin;
  const Expr first = select(interior.condition(), late, loop.end);
  const Expr last = interior.ends_early() ? maximum(interior.end(), first) : loop.end;
  Body result = piece(inner, first, interior.end());
  if (!interior.ends_early()) {
    append(result, piece(loop.body, loop.begin, first));
  } else if (first == loop.begin) {
    append(result, piece(loop.body, last, loop.end));
  } else {
    // One copy of the body serves both boundaries.
    const Expr side = Expr::variable(names.fresh("side"));
    const Expr is_low = equal(side, Expr::integer(0));
    const NodePtr rest =
        make_map(origin, loop.index, select(is_low, loop.begin, last), select(is_low, first, loop.end), loop.body);
    const Place within = place.with({{side.name(), 0}});
    result.nodes.push_back(make_for(origin, side.name(), Expr::integer(0), Expr::integer(2),
                                    schedule(with_fresh_names(body_of({rest}), names).nodes[0], within)));
  }
  return result;
}

}  // namespace sdfuse::core
