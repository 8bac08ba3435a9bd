#include "passes/loops/marks.h"

#include "graph/make.h"
#include "graph/traverse.h"

namespace sdfuse::core {

NodePtr with_level(const NodePtr& loop, Mapping::Level level) {
  Loop marked = *loop->as<Loop>();
  marked.mapping = {level};
  return make_node(loop->origin, std::move(marked));
}

NodePtr without_mappings(const NodePtr& node) {
  NodePtr inside = map_bodies(node, [](const Body& body) {
    Body result = body;
    for (NodePtr& child : result.nodes) child = without_mappings(child);
    return result;
  });
  if (inside->as<Loop>() == nullptr || inside->as<Loop>()->mapping == Mapping{}) return inside;
  Loop loop = *inside->as<Loop>();
  loop.mapping = {};
  return make_node(node->origin, std::move(loop));
}

Body serialized(const Body& body, const std::set<std::string>& atomic) {
  Body result{.locals = body.locals};
  for (const NodePtr& original : body.nodes) {
    NodePtr node = map_bodies(original, [&](const Body& inner) { return serialized(inner, atomic); });
    if (const auto* pack = node->as<Pack>()) {
      append(result, pack->members);
      continue;
    }
    if (const auto* loop = node->as<Loop>(); loop != nullptr && loop->is_map()) {
      node = make_node(node->origin, ordered(*loop));
    } else if (const auto* t = node->as<Tasklet>(); t != nullptr && t->resolve && !atomic.contains(t->target.name())) {
      node = assignment(node->origin, t->target, Expr::make(*t->resolve, {t->target, t->value}));
    }
    result.nodes.push_back(std::move(node));
  }
  return result;
}

Body without_packs(const Body& body) {
  Body result{.locals = body.locals};
  for (const NodePtr& node : body.nodes) {
    const auto* pack = node->as<Pack>();
    append(result, pack != nullptr ? pack->members.nodes : std::vector{node});
  }
  return result;
}

}  // namespace sdfuse::core
