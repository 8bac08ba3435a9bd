#include "passes/fusion/nest.h"

#include <algorithm>
#include <ranges>

#include "graph/linear.h"
#include "passes/bounds.h"

namespace sdfuse::core {
namespace {

const Node* only_node(const Body& body) {
  return body.locals.empty() && body.nodes.size() == 1 ? body.nodes.front().get() : nullptr;
}

}  // namespace

Nest::Nest(const NodePtr& node, Loops kinds, PassContext& context) : node_(node) {
  const auto is_steady = [&](const Expr& expr) { return !expr.has_load() || !context.effects(node).changes(expr); };
  // Bounds that move outward are evaluated where they were not before, which a load from an array may not survive.
  const auto is_movable = [&](const Expr& bound) {
    return is_steady(bound) && (layers_.empty() || !has_array_load(bound)) &&
           std::ranges::none_of(loops_, [&](const Loop* outer) { return mentions(bound, outer->index); });
  };
  for (const Node* layer = node.get(); layer != nullptr;) {
    const auto* loop = layer->as<Loop>();
    const auto* branch = layer->as<Branch>();
    if (loop != nullptr && (loop->is_map() || kinds == Loops::Any) && std::abs(loop->step) == 1 &&
        !is_scheduled(*layer) && is_movable(loop->begin) && is_movable(loop->end) && !breaks_out(loop->body)) {
      loops_.push_back(loop);
    } else if (branch == nullptr || !branch->otherwise.nodes.empty() || !is_steady(branch->condition) ||
               context.has_tree_order(*node)) {
      break;  // A guard that moved inside would come between a tree and its maps.
    }
    layers_.push_back(layer);
    layer = only_node(loop != nullptr ? loop->body : branch->then);
  }
  while (!layers_.empty() && layers_.back()->as<Branch>() != nullptr) layers_.pop_back();
}

Body Nest::without(std::span<const Loop* const> taken) const {
  if (loops_.empty()) return {.nodes = {node_}};
  Body body = loops_.back()->body;
  for (const Node* layer : std::views::reverse(layers_)) {
    const auto* loop = layer->as<Loop>();
    if (loop == nullptr) {
      body = {.nodes = {make_node(layer->origin, Branch{layer->as<Branch>()->condition, std::move(body), {}})}};
    } else if (std::ranges::find(taken, loop) == taken.end()) {
      body = {.nodes = {wrap_in_loops(layer->origin, std::span(&loop, 1), std::move(body))}};
    }
  }
  return body;
}

Interval interval_of(const Loop& loop) {
  return loop.step > 0 ? Interval{loop.begin, loop.end} : Interval{loop.end + 1, loop.begin + 1};
}

bool is_short(const Interval& interval) {
  constexpr std::int64_t kLongestShortLoop = 32;
  return constant_difference(interval.high, interval.low).value_or(kLongestShortLoop + 1) <= kLongestShortLoop;
}

NodePtr wrap_in_loops(const Origin& origin, std::span<const Loop* const> loops, Body body) {
  for (const Loop* loop : std::views::reverse(loops)) {
    body = {.nodes = {
                make_node(origin, Loop{loop->kind, loop->index, loop->begin, loop->end, loop->step, std::move(body)})}};
  }
  return body.nodes.front();
}

bool holds_loop_directly(const Node& node) {
  const auto* branch = node.as<Branch>();
  if (branch == nullptr) return node.as<Loop>() != nullptr;
  const auto test = [](const NodePtr& inner) { return holds_loop_directly(*inner); };
  return std::ranges::any_of(branch->then.nodes, test) || std::ranges::any_of(branch->otherwise.nodes, test);
}

Body with_branches_distributed(const Body& body, PassContext& context) {
  Body result{.locals = body.locals};
  for (const NodePtr& node : body.nodes) {
    const auto* branch = node->as<Branch>();
    if (branch == nullptr || !holds_loop_directly(*node) ||
        (!is_fixed_input(branch->condition) && context.effects(node).changes(branch->condition))) {
      result.nodes.push_back(node);
      continue;
    }
    for (const Body* arm : {&branch->then, &branch->otherwise}) {
      const Body parts = with_branches_distributed(*arm, context);
      if (parts == branch->then && only_node(parts) != nullptr && branch->otherwise.nodes.empty()) {
        result.nodes.push_back(node);
        break;
      }
      const Expr condition = arm == &branch->then ? branch->condition : negation(branch->condition);
      append(result, Body{.locals = parts.locals});
      for (const NodePtr& part : parts.nodes) append(result, guarded(node->origin, condition, {part}));
    }
  }
  return result;
}

}  // namespace sdfuse::core
