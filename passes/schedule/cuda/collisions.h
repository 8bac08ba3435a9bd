#pragma once

#include <set>
#include <string>
#include <vector>

#include "passes/loops/accumulate.h"
#include "passes/loops/band.h"
#include "passes/schedule/cuda/band.h"

// Where iterations of a band update the same element.
namespace sdfuse::core::cuda {

/// All the updates of one element with one operation.
struct Update {
  Expr target;
  Op op;
  bool is_certain = false;  ///< Every iteration makes it.
};

/// The updates of one container that iterations of a band may share.
struct Collision {
  enum class Kind : std::uint8_t {
    Fixed,      ///< The iterations that collide all name the same elements, so a scalar can stand in for each.
    Spread,     ///< The elements vary, but one operation is all that touches the container: a copy can stand in.
    Scattered,  ///< The same, with subscripts that depend on data.
    Entangled,  ///< The container is also used in other ways.
  };
  ContainerPtr container;
  std::vector<Update> updates;
  std::vector<bool> across;  ///< For each loop: whether iterations that differ in it may collide.
  Kind kind = Kind::Entangled;
  bool is_only_updated = false;

  /// Whether all iterations of the band update the same elements.
  bool is_total() const;
};

std::vector<Collision> collisions_of(const Band& band);
std::set<std::string> names_of(const std::vector<Collision>& collisions);

/// Whether `value` differs from the identity. If not, its target need not exist, and must not be touched.
Expr has_effect(Op op, const Expr& value);

/// A scalar that collects one update, and must be folded into its target later.
struct Accumulator {
  Update update;
  Expr scalar;
  int tree_depth = 0;
};
/// Redirects the trees and the total collisions of `band` to new scalars, except on the containers in `kept`.
std::vector<Accumulator> redirect_to_scalars(ScheduleContext& context, Band& band, std::set<std::string> kept = {});
/// Declares the scalars and sets each to its identity.
Body declare(const Origin& origin, const std::vector<Accumulator>& accumulators);
/// Folds each scalar into its target, after `band` has run.
std::vector<NodePtr> commit(const Band& band, const std::vector<Accumulator>& accumulators);

}  // namespace sdfuse::core::cuda
