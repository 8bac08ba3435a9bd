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
/// The operation of `s = s + x`, `s = s - x` or `s = s * x`, however the chain is bracketed.
std::optional<Op> accumulation_of(const Tasklet& tasklet);
/// Whether the loop is `for i { s = s + ...; a[..., i] = ... }` for a private unsigned `s`, and nothing but `s` joins
/// its statements or its iterations. Vector lanes can then take it as a scan.
bool is_prefix_sum(const Loop& loop);
/// The one operator through which all accesses update the storage, if there is one.
std::optional<Op> reduction_of(const StorageEffects& storage);
/// The constant that all accesses store, if they do nothing else. Such stores commute.
Expr constant_stored(const StorageEffects& storage);
/// The element that all accesses name, if there is one and the summary does not change which it is.
Expr only_element(const StorageEffects& storage, const Effects& effects);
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
  /// Whether one operator is all that touches the container, so that a copy can stand in for it.
  bool can_be_copied() const;
};

/// Whether different iterations of the loop `node` may touch an element of `container` that one of them writes.
/// For a map that can only be through conflict resolution.
bool iterations_collide(Analyses& analyses, const Facts& facts, const NodePtr& node, const Container& container);

/// Among the iterations of the first `depth` maps of a perfect nest.
std::vector<Collision> collisions_in(const NodePtr& nest, std::size_t depth, Solver& solver, const Facts& facts);

}  // namespace sdfuse::core
