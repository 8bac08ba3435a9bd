#include "analysis/analyses.h"

#include <boost/container_hash/hash.hpp>

#include "analysis/dataflow/dataflow.h"
#include "analysis/instance.h"

namespace sdfuse::core {

const std::shared_ptr<const Effects>& Analyses::shared_effects(const NodePtr& node) {
  Entry<Effects>& entry = effects_[node.get()];
  if (!entry.summary) entry.summary = std::make_shared<const Effects>(node);
  entry.used = true;
  return entry.summary;
}

const Dataflow& Analyses::dataflow(const Body& body, const Facts& facts) {
  std::vector<std::shared_ptr<const Effects>> effects;
  effects.reserve(body.nodes.size());
  std::size_t key = 0;
  for (const NodePtr& node : body.nodes) {
    effects.push_back(shared_effects(node));
    boost::hash_combine(key, effects.back().get());
  }
  auto [entry, end] = dataflows_.equal_range(key);
  while (entry != end && !entry->second.summary->is_of(body, facts)) ++entry;
  if (entry == end) {
    entry = dataflows_.insert({key, {std::make_shared<const Dataflow>(body, std::move(effects), solver_, facts)}});
  }
  entry->second.used = true;
  return *entry->second.summary;
}

void Analyses::forget_unused() {
  const auto forget = [](auto& entries) {
    std::erase_if(entries, [](const auto& entry) { return !entry.second.used; });
    for (auto& [key, entry] : entries) entry.used = false;
  };
  forget(effects_);
  forget(dataflows_);
}

bool is_fixed_input(const Expr& expr) {
  return !expr.has_load() ||
         !any_part(expr, [](const Expr& part) { return part.is(Op::Load) && part.container()->may_change(); });
}

bool is_bound_like(const Expr& expr) { return is_fixed_input(expr) && !has_array_load(expr); }

Facts facts_inside(Facts facts, const Node& node, const Body& body) {
  const auto* branch = node.as<Branch>();
  for (const Expr& fact :
       conditions_of({.node = &node, .otherwise = branch != nullptr && &body == &branch->otherwise})) {
    if (is_fixed_input(fact) && constrains_indices(fact)) facts.push_back(fact);
  }
  return facts;
}

}  // namespace sdfuse::core
