#pragma once

#include <set>
#include <string>
#include <vector>

#include "analysis/dependence.h"
#include "passes/plan.h"

namespace sdfuse::core {

/// What the iterations of an ordered loop share.
struct Crossings {
  struct Obstacle {
    const StorageEffects* storage;
    Overlap overlap;
    bool is_reduction;  ///< Only the floating-point mode is in the way.
  };
  std::set<std::string> reductions;
  std::set<std::string> flags;
  std::vector<Obstacle> obstacles;
};

/// Whether the node is an ordered loop that a rule may want to make a map.
bool could_be_map(const Node& node);

/// `effects` are those of the loop `node`. It stops at the first obstacle unless `wants_all`. Those of `scratch` whose
/// values never outlive an iteration are none.
Crossings crossings_of(const NodePtr& node, const Effects& effects, const Facts& facts, PassContext& context,
                       bool wants_all, const std::set<std::string>& scratch = {});

/// `body`, with each statement on these containers as an update.
Body with_updates(const Body& body, const std::set<std::string>& targets);

}  // namespace sdfuse::core
