#include "passes/loops/nest.h"

#include <algorithm>
#include <ranges>

#include "graph/linear.h"
#include "graph/make.h"

namespace sdfuse::core {

Nest::Nest(NodePtr node, const std::function<bool(const Node&)>& admits,
           const std::function<bool(const Expr&)>& changes, Shape shape)
    : node_(std::move(node)) {
  const auto is_steady = [&](const Expr& expr) { return !expr.has_load() || !changes(expr); };
  // Bounds that move outward are evaluated where they were not before, which a load from an array may not survive.
  const auto is_movable = [&](const Expr& bound) {
    if (layers_.empty()) return true;
    // Where a guard fails, a transient may never have been set, and a loop over its range might not end.
    if (has_array_load(bound) || !is_steady(bound) ||
        (shape == Shape::Rectangular && has_guards() && !is_fixed_input(bound)))
      return false;
    return shape == Shape::Any ||
           std::ranges::none_of(loops_, [&](const Loop* outer) { return mentions(bound, outer->index); });
  };
  for (const Node* layer = node_.get(); layer != nullptr;) {
    const auto* loop = layer->as<Loop>();
    const auto* branch = layer->as<Branch>();
    const bool fits = loop != nullptr
                          ? is_movable(loop->begin) && is_movable(loop->end) && !breaks_out(loop->body)
                          : branch != nullptr && branch->otherwise.nodes.empty() && is_steady(branch->condition);
    if (!fits || !admits(*layer)) break;
    if (loop != nullptr) loops_.push_back(loop);
    layers_.push_back(layer);
    const Body& inside = loop != nullptr ? loop->body : branch->then;
    layer = inside.locals.empty() && inside.nodes.size() == 1 ? inside.nodes.front().get() : nullptr;
  }
  while (!layers_.empty() && layers_.back()->as<Branch>() != nullptr) layers_.pop_back();
}

std::vector<Expr> Nest::guards() const {
  std::vector<Expr> conditions;
  for (const Node* layer : layers_) {
    if (const auto* branch = layer->as<Branch>()) conditions.push_back(branch->condition);
  }
  return conditions;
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

Body with_branches_distributed(const Body& body, Analyses& analyses) {
  Body result{.locals = body.locals};
  for (const NodePtr& node : body.nodes) {
    const auto* branch = node->as<Branch>();
    if (branch == nullptr || !holds_loop_directly(*node) ||
        (!is_fixed_input(branch->condition) && analyses.effects(node).changes(branch->condition))) {
      result.nodes.push_back(node);
      continue;
    }
    for (const Body* arm : {&branch->then, &branch->otherwise}) {
      const Body parts = with_branches_distributed(*arm, analyses);
      if (parts == branch->then && parts.locals.empty() && parts.nodes.size() == 1 && branch->otherwise.nodes.empty()) {
        result.nodes.push_back(node);
        break;
      }
      const Expr condition = arm == &branch->then ? branch->condition : negation(branch->condition);
      append(result, Body{.locals = parts.locals});
      for (const NodePtr& part : parts.nodes) append(result, guarded(node->origin, condition, body_of({part})));
    }
  }
  return result;
}

}  // namespace sdfuse::core
