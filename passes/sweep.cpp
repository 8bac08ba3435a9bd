#include "passes/sweep.h"

#include "graph/kinds.h"

namespace sdfuse::core {

Body Sweep::operator()(const Body& body, PassContext& context) {
  if (context.is_explaining()) settled_.clear();
  Body result = rewrite(body, context.outermost(), context);
  std::erase_if(settled_, [](const auto& entry) { return !entry.second.is_current; });
  for (auto& [node, entry] : settled_) entry.is_current = false;
  return result;
}

Body Sweep::rewrite(const Body& body, const Place& place, PassContext& context) {
  Body result = order_ == Order::OuterFirst ? pass_(body, place, context) : body;
  for (NodePtr& node : result.nodes) node = rewrite(node, place, context);
  return order_ == Order::InnerFirst ? pass_(result, place, context) : result;
}

NodePtr Sweep::rewrite(const NodePtr& node, const Place& place, PassContext& context) {
  if (node->as<Tasklet>() != nullptr || is_scheduled(*node)) return node;
  if (const auto found = settled_.find(node.get()); found != settled_.end()) {
    Settled& settled = found->second;
    settled.is_current = settled.facts == place.facts && settled.maps == place.maps && settled.width == place.width;
    if (settled.is_current) return node;
  }
  NodePtr result = map_bodies(node, [&](const Body& body) {
    if (body.nodes.empty()) return body;
    if (node->as<Pack>() == nullptr) return rewrite(body, place.inside(*node, body), context);
    // The members of a pack are no sequence.
    Body members = body;
    for (NodePtr& member : members.nodes) member = rewrite(member, place, context);
    return members;
  });
  if (result == node) settled_[node.get()] = {node, place.facts, place.maps, place.width, true};
  return result;
}

}  // namespace sdfuse::core
