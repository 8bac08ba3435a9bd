#pragma once

#include <vector>

#include "graph/names.h"

namespace sdfuse::core {

// Reductions in the fixed tree order. It cuts the values into runs, pads the last with the identity, folds each run by
// halves, and repeats this on the results until one is left.

/// The values in one run.
constexpr int kTreeRun = 256;

/// A reduction, and the maps that it spans.
struct Tree {
  const Node* node;
  std::vector<const Loop*> maps;

  const Tasklet& tasklet() const { return *node->as<Tasklet>(); }
  Type type() const { return tasklet().target.type(); }
  Op op() const { return tasklet().resolve.value_or(Op::Add); }
  /// The maps without their bodies.
  std::vector<Loop> headers() const;
  /// Of its values.
  Expr count() const;
};

std::vector<Tree> trees_starting_at(const Loop& map);
/// Whether all span the same perfect nest, and no other tree spans a part of it.
bool span_one_nest(const std::vector<Tree>& trees);

/// Folds values that arrive one by one, in order, holding one unfinished run for each level.
class SerialFold {
 public:
  SerialFold(const Tree& tree, NameSupply& names);

  Body start() const;
  /// `count`, of all values, is evaluated with the first.
  Body take(const Expr& value, const Expr& count, NameSupply& names) const;
  /// Updates the target, after the last value.
  Body finish() const;

 private:
  NodePtr set(const Expr& target, const Expr& value) const;
  Expr element(const Expr& level, const Expr& place) const { return Expr::load(runs_, {level, place}); }
  Expr place() const;

  Origin origin_;
  Tasklet tasklet_;
  ContainerPtr runs_;
  Expr count_, seen_, level_;
  Expr at_, of_;  ///< The latest value on its level is number `at_` of `of_`.
};

/// For any shape of nest: the maps that its trees span run in order, and hand each value to a SerialFold.
Body as_serial_trees(const NodePtr& map, NameSupply& names);

/// The nest as one map with step 1, if its trees span just the nest and its bounds can be evaluated anywhere; else
/// null.
NodePtr as_flat_tree(const NodePtr& map, NameSupply& names);

}  // namespace sdfuse::core
