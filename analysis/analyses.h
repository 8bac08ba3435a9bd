#pragma once

#include <memory>
#include <unordered_map>

#include "analysis/effects.h"
#include "analysis/solver.h"

namespace sdfuse::core {

/// What the passes remember while they rewrite one program. Nodes are immutable, so nothing here goes stale.
class Analyses {
 public:
  explicit Analyses(const Program& program, unsigned long isl_budget = Solver::kDefaultBudget)
      : solver_(program, isl_budget) {}

  Solver& solver() { return solver_; }
  /// Valid until the next forget_unused().
  const Effects& effects(const NodePtr& node);
  /// Frees the summary of a node that has been replaced.
  void forget(const NodePtr& node) { effects_.erase(node.get()); }
  /// Frees the summaries that nobody asked for since the last call.
  void forget_unused();

 private:
  struct Entry {
    std::unique_ptr<const Effects> effects;
    bool used = false;
  };
  Solver solver_;
  std::unordered_map<const Node*, Entry> effects_;
};

/// Whether the expression has one value for the whole call, given its variables.
bool is_fixed_input(const Expr& expr);

/// `facts`, and what else holds throughout one of the bodies of `node`: its range or its condition.
Facts facts_inside(Facts facts, const Node& node, const Body& body);

}  // namespace sdfuse::core
