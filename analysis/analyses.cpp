#include "analysis/analyses.h"

#include "analysis/instance.h"

namespace sdfuse::core {

const Effects& Analyses::effects(const NodePtr& node) {
  Entry& entry = effects_[node.get()];
  if (!entry.effects) entry.effects = std::make_unique<const Effects>(node);
  entry.used = true;
  return *entry.effects;
}

void Analyses::forget_unused() {
  std::erase_if(effects_, [](const auto& entry) { return !entry.second.used; });
  for (auto& [node, entry] : effects_) entry.used = false;
}

bool is_fixed_input(const Expr& expr) {
  return !expr.has_load() ||
         !any_part(expr, [](const Expr& part) { return part.is(Op::Load) && part.container()->may_change(); });
}

Facts facts_inside(Facts facts, const Node& node, const Body& body) {
  const auto* branch = node.as<Branch>();
  for (const Expr& fact :
       conditions_of({.node = &node, .otherwise = branch != nullptr && &body == &branch->otherwise})) {
    if (is_fixed_input(fact) && constrains_indices(fact)) facts.push_back(fact);
  }
  return facts;
}

}  // namespace sdfuse::core
