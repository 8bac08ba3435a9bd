#pragma once

#include <cstdint>
#include <functional>

#include "analysis/updates.h"
#include "graph/names.h"
#include "passes/loops/band.h"

namespace sdfuse::core {

// Sending updates to stand-ins, and folding those into their targets later.

/// `body`, in which the updates of reduction number `n` go to `target(n, their old target)`.
Body redirected(const Body& body, const std::vector<Reduction>& reductions,
                const std::function<Expr(std::size_t, const Expr&)>& target);

/// Whether `value` differs from the identity. If not, its target need not exist, and must not be touched.
Expr has_effect(Op op, const Expr& value);

/// The update of a target by a partial result, under a guard that the target exists. `was_updated` is that guard if the
/// caller knows one, and else empty.
Body fold_into_target(const Origin& origin, const Tasklet& update, const Expr& was_updated);

/// A scalar that collects the updates of one element.
struct Accumulator {
  Reduction reduction;
  Expr scalar;
  int tree_depth = 0;
};
/// Declares the scalars and sets each to its identity.
Body declare(const Origin& origin, const std::vector<Accumulator>& accumulators);

/// An array with a reduction's partial results: for each chunk of its iterations, each iteration of the maps around
/// them, and each element that it may update.
class Partials {
 public:
  struct Layout {
    Expr chunks;
    bool chunk_is_last = false;
    std::vector<Loop> owners;  ///< Those maps.
    Space space = Space::Unassigned;
  };
  Partials(Reduction reduction, Layout layout, std::string name);

  const ContainerPtr& array() const { return array_; }
  /// What stands in for an element of the target in one chunk.
  Expr at(const Expr& element, const Expr& chunk) const;
  /// Maps over the target's elements, around what `visit` makes for one.
  Band for_each_element(const Origin& origin, NameSupply& names, const std::function<Body(const Expr&)>& visit) const;
  /// Sets those of one chunk to the identity.
  Body cleared(const Origin& origin, const Expr& chunk, NameSupply& names) const;

 private:
  std::vector<Expr> arranged(std::vector<Expr> outer, const std::vector<Expr>& whole, const Expr& chunk) const;

  Reduction reduction_;
  Layout layout_;
  ContainerPtr array_;
};

/// The elements that a reduction may update.
Expr updated_elements(const Reduction& reduction);

/// The nodes that fold the `count` elements `row(0)`, `row(1)`, ... into the first, by halves. It is a power of two.
Body fold_by_halves(const Origin& origin, const std::function<Expr(const Expr&)>& row, std::int64_t count, Op op,
                    NameSupply& names);

}  // namespace sdfuse::core
