#pragma once

#include <optional>
#include <vector>
#include "analysis/dependence.h"

namespace sdfuse::core {

// Updates: which statements are ones, which of them meet in an element, and which may be put off or regrouped.

/// Whether the result of several such updates depends on how they are grouped.
bool rounds(Op resolve, Type type);

/// `x = x op v` as an update by `v`.
std::optional<Tasklet> as_update(const Tasklet& tasklet);
/// The one operator through which all accesses update the storage, if there is one.
std::optional<Op> reduction_of(const StorageEffects& storage);
/// The operator with which both sites update elements of one type. Rounding apart, they may then run in any order.
std::optional<Op> common_operator(const Site& a, const Site& b);

/// Updates of one part of a container with one operator.
struct Reduction {
  ContainerPtr container;
  Op op;
  /// For each dimension, the subscript if it is the same in all iterations that collide.
  std::vector<Expr> fixed;
  std::vector<const Node*> tasklets;
  bool is_certain = false;  ///< Every iteration makes one of the updates.

  bool is_single_element() const;
  /// That element.
  Expr target() const { return Expr::load(container, fixed); }
};

/// The updates of one container in which iterations of some nested maps may meet.
struct Collision {
  ContainerPtr container;
  std::vector<Reduction> reductions;
  std::vector<bool> across;  ///< For each map: whether iterations that differ in it may meet.
  bool can_wait = true;      ///< No other access among those iterations would notice if the updates were put off.
  bool is_only_updated = true;

  /// Whether a scalar can stand in for each reduction, in a worker that has all iterations that meet.
  bool is_fixed() const;
  /// And those are all iterations.
  bool is_total() const;
  bool has_one_operator() const;
};

/// Among the iterations of the first `depth` maps of a perfect nest.
std::vector<Collision> collisions_in(const NodePtr& nest, std::size_t depth, Solver& solver, const Facts& facts);

}  // namespace sdfuse::core
