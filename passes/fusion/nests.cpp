#include "passes/fusion/nests.h"

#include "analysis/bounds/symbolic.h"
#include "graph/extremes.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "passes/loops/nest.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

Nest fusible_nest(const NodePtr& node, bool admits_ordered, PassContext& context,
                  Nest::Shape shape = Nest::Shape::Rectangular) {
  const auto changes = [&](const Expr& expr) { return expr.has_load() && context.effects(node).changes(expr); };
  const auto admits = [&](const Node& layer) {
    const auto* loop = layer.as<Loop>();
    // A guard that moved inside would come between a tree and its maps.
    if (loop == nullptr) return !context.has_tree_order(*node);
    return (loop->is_map() || admits_ordered) && std::abs(loop->step) == 1 && !is_scheduled(layer) &&
           !changes(loop->begin) && !changes(loop->end);
  };
  return {node, admits, changes, shape};
}

}  // namespace

Nest nest_of_maps(const NodePtr& node, PassContext& context) { return fusible_nest(node, false, context); }
Nest nest_of_any_maps(const NodePtr& node, PassContext& context) {
  return fusible_nest(node, false, context, Nest::Shape::Any);
}
Nest nest_of_loops(const NodePtr& node, PassContext& context) { return fusible_nest(node, true, context); }

bool may_be_endless(const Interval& interval) {
  return follows_limit(interval.high, true) || follows_limit(interval.low, false) ||
         constant_difference(interval.high, interval.low).value_or(0) >= kIndexLimit / 2;
}

bool is_short(const Interval& interval) {
  return constant_difference(interval.high, interval.low).value_or(tuning::kLongestShortLoop + 1) <=
         tuning::kLongestShortLoop;
}

}  // namespace sdfuse::core
