#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "analysis/analyses.h"

namespace sdfuse::core {

/// A node seen as perfectly nested loops whose bounds depend neither on each other nor on the body. Conditions that the
/// body does not change may stand around and between them. It points into the node; Band is the copy that can be
/// edited.
class Nest {
 public:
  /// In the second, bounds may depend on outer indices, so the loops must keep their order.
  enum class Shape : std::uint8_t { Rectangular, Any };

  /// It ends at the first loop or branch that `admits` rejects. `changes` says whether the node may change a value.
  Nest(NodePtr node, const std::function<bool(const Node&)>& admits, const std::function<bool(const Expr&)>& changes,
       Shape shape = Shape::Rectangular);

  const NodePtr& node() const { return node_; }
  /// Outermost first. Empty if the node is no such nest.
  const std::vector<const Loop*>& loops() const { return loops_; }
  const Origin& origin() const { return loops_.empty() ? node_->origin : layers_.back()->origin; }
  bool has_guards() const { return layers_.size() > loops_.size(); }
  std::vector<Expr> guards() const;

  /// What is left inside once the loops `taken` have moved outside everything else.
  Body without(std::span<const Loop* const> taken) const;

 private:
  NodePtr node_;
  std::vector<const Node*> layers_;  // The loops and the conditions.
  std::vector<const Loop*> loops_;
};

/// `body` inside copies of `loops`.
NodePtr wrap_in_loops(const Origin& origin, std::span<const Loop* const> loops, Body body);

/// Whether the node is a loop, or has one inside nothing but branches.
bool holds_loop_directly(const Node& node);

/// The sequence with each branch around loops taken apart into one guarded node per statement, so that loops in
/// different arms, or beside other statements, can be fused. simplify_control puts such branches together again.
Body with_branches_distributed(const Body& body, Analyses& analyses);

}  // namespace sdfuse::core
