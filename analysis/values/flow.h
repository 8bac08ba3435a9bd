#pragma once

#include <string>
#include <unordered_map>

#include "graph/node.h"

namespace sdfuse::core {

/// The one walk for flow problems. It meets the nodes in the order in which they run, and a problem overrides the
/// places where its state forks and joins. Each hook returns its node, rewritten or as it was.
class FlowWalk {
 public:
  FlowWalk() = default;
  FlowWalk(const FlowWalk&) = delete;
  FlowWalk& operator=(const FlowWalk&) = delete;
  virtual ~FlowWalk() = default;

  /// A scope: its nodes in turn.
  virtual Body walk(const Body& body);

 protected:
  /// Calls the hooks below as the node's Control demands.
  virtual NodePtr visit(const NodePtr& node);

  /// The node's own expressions, at the time when they are evaluated.
  virtual NodePtr evaluate(const NodePtr& node) { return node; }
  /// One round of a loop, which stands for all. For a while, that includes its condition.
  virtual NodePtr repeat(const NodePtr& loop);
  /// The arms of a branch, one after the other.
  virtual NodePtr choose(const NodePtr& branch);
  /// The members of a pack, one after the other. They form no scope.
  virtual NodePtr fork(const NodePtr& pack);
  /// A break.
  virtual void leave() {}
};

/// Says in constant time for each load whether a value that a forward walk has noted is still current.
class WriteClock {
 public:
  int now() const { return now_; }
  void note_write(const Container& container);
  /// 0 if the walk has passed no write.
  int written_at(const Container& container) const;
  /// Whether nothing that the expression loads was written at `time` or later.
  bool is_unchanged_since(const Expr& expr, int time) const;
  bool has_unchanged_operands(const Expr& expr, int time) const;

 private:
  int now_ = 0;
  std::unordered_map<std::string, int> written_at_;
};

}  // namespace sdfuse::core
