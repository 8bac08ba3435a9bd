#pragma once

#include <memory>
#include <unordered_map>

#include "analysis/dataflow/dataflow.h"
#include "analysis/effects.h"
#include "analysis/solver/solver.h"

namespace sdfuse::core {

/// What the passes remember while they rewrite one program. Nodes are immutable, so nothing here goes stale.
class Analyses {
 public:
  explicit Analyses(const Program& program) : solver_(program) {}

  Solver& solver() { return solver_; }
  /// Valid until the next forget_unused().
  const Effects& effects(const NodePtr& node) { return *shared_effects(node); }
  /// The dataflow graph of a sequence around which `facts` hold. It lasts as long.
  const Dataflow& dataflow(const Body& body, const Facts& facts);
  /// Frees the summary of a node that has been replaced.
  void forget(const NodePtr& node) { effects_.erase(node.get()); }
  /// Frees the summaries that nobody asked for since the last call.
  void forget_unused();

 private:
  template <typename Summary>
  struct Entry {
    std::shared_ptr<const Summary> summary;
    bool used = false;
  };

  const std::shared_ptr<const Effects>& shared_effects(const NodePtr& node);

  Solver solver_;
  std::unordered_map<const Node*, Entry<Effects>> effects_;
  std::unordered_multimap<std::size_t, Entry<Dataflow>> dataflows_;  // By a hash of the summaries' addresses.
};

/// Whether the expression has one value for the whole call, given its variables.
bool is_fixed_input(const Expr& expr);
/// Whether it may also be evaluated anywhere: it loads only scalar inputs.
bool is_bound_like(const Expr& expr);

/// `facts`, and what else holds throughout one of the bodies of `node`: its range or its condition.
Facts facts_inside(Facts facts, const Node& node, const Body& body);

}  // namespace sdfuse::core
