#include "analysis/estimate/formula.h"

#include <algorithm>
#include <set>

#include "analysis/bounds/symbolic.h"
#include "analysis/estimate/estimate.h"
#include "analysis/estimate/prices.h"
#include "graph/kinds.h"
#include "graph/linear.h"

namespace sdfuse::core {
namespace {

constexpr std::int64_t kMostNeglected = 16;  // Times the coefficient of a term that grows faster.
constexpr std::int64_t kUnknownOuterTrips = 1 << 20;

// Bounds that the schedule has narrowed start with the one that usually decides. A divisor keeps its clamp, without
// which it may be negative.
Expr usual_bound(const Expr& bound) {
  if (bound.is(Op::FloorDiv)) return fold(Op::FloorDiv, {usual_bound(bound.operand(0)), bound.operand(1)});
  const Expr part = map_operands(bound, usual_bound);
  if (part.is(Op::Select)) return part.operand(1);
  if (part.is(Op::Mod)) return Expr::integer(0);
  const bool is_extreme = part.is(Op::Min) || part.is(Op::Max);
  return is_extreme ? part.operand(part.operand(0).as_int() && part.is(Op::Min) ? 1 : 0) : part;
}

class Formula {
 public:
  Formula(const Node& root, const NodePrice& price) : root_(root), price_(price) {
    for_each_node(root, [&](const Node& node) {
      for_each_expr(node, [&](const Expr& expr, Use use) {
        if (writes(use)) written_.insert(expr.name());
      });
      for (const Body* body : bodies_of(node)) {
        for (const ContainerPtr& local : body->locals) written_.insert(local->name);
      }
    });
  }

  Expr of(const Node& node) {
    const auto* loop = node.as<Loop>();
    Expr trips =
        loop != nullptr ? enter(*loop, &node == &root_) : Expr::integer(is_loop(node) ? Estimate::kRaggedTrips : 1);
    Expr work = Expr::integer(price_(node));
    for (const Body* body : bodies_of(node)) {
      for (const NodePtr& child : body->nodes) work = work + of(*child);
    }
    return trips * work;
  }

 private:
  // Gives the loop's index a typical value, and returns its trip count.
  Expr enter(const Loop& loop, bool is_root) {
    const auto typical = [&](const Expr& bound) { return substitute(usual_bound(bound), middles_); };
    Loop range{.begin = typical(loop.begin), .end = typical(loop.end), .step = loop.step};
    middles_[loop.index] = loop.step == 1 ? floor_div(range.begin + range.end, 2) : range.begin;
    if (const auto extent = most_span(loop)) range.end = range.begin + std::max<std::int64_t>(*extent, 0);
    // Before the node runs, an element may be out of bounds, and a scalar that it writes has another value.
    Expr trips = trip_count(range);
    const bool is_unknown = any_part(trips, [&](const Expr& part) {
      return part.is(Op::Load) && (!part.operands().empty() || written_.contains(part.name()));
    });
    if (!is_unknown || (is_root && range.end == loop.end && range.begin == loop.begin)) return trips;
    return Expr::integer(is_root ? kUnknownOuterTrips : Estimate::kRaggedTrips);
  }

  const Node& root_;
  const NodePrice& price_;
  std::set<std::string> written_;
  Substitution middles_;
};

}  // namespace

Expr total_of(const Node& node, const NodePrice& price) { return Formula(node, price).of(node); }

Expr work_of(const Node& node) { return total_of(node, own_cost); }

Expr leading_terms(const Expr& estimate) {
  const LinearForm all = LinearForm::of(estimate);
  const auto is_outgrown = [&](const std::vector<Expr>& factors, std::int64_t coefficient) {
    return std::ranges::any_of(all.terms, [&](const LinearForm::Term& other) {
      const std::vector<Expr> more = flatten(Op::Mul, other.atom);
      return more.size() > factors.size() && std::abs(coefficient) / kMostNeglected <= other.coefficient &&
             other.coefficient > 0 &&
             std::ranges::all_of(factors, [&](const Expr& factor) { return std::ranges::count(more, factor) > 0; });
    });
  };
  LinearForm leading{.constant = is_outgrown({}, all.constant) ? 0 : all.constant};
  for (const LinearForm::Term& term : all.terms) {
    if (!is_outgrown(flatten(Op::Mul, term.atom), term.coefficient)) leading.terms.push_back(term);
  }
  return leading.to_expr();
}

Expr array_bytes(const Effects& effects) {
  Expr bytes = Expr::integer(0);
  for (const StorageEffects& storage : effects.storages()) {
    const Container& container = *storage.container;
    if (!container.is_scalar()) bytes = bytes + element_count(container) * size_of(container.type);
  }
  return leading_terms(bytes);
}

}  // namespace sdfuse::core
