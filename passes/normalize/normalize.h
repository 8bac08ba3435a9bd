#pragma once

#include <functional>

#include "passes/context.h"
#include "passes/plan.h"

// The rewrites that bring a graph into the form that fusion expects, and clean up after it.
namespace sdfuse::core {

/// Under FpMode::Exact, fixes the order of each float sum and product: the tree order if it folds a whole nest into
/// one element, else ascending. Matrix products become such loops. This also runs without optimization.
Body pin_reductions(const Body& body, PassContext& context);

/// Propagates constants, copies and index arithmetic, reuses values already held in a scalar, and forwards stores to
/// loads of the same element.
Body propagate_values(const Body& body, NameSupply& names);

/// Puts a value that is used once back into its user, where both stem from one statement of the source.
Body merge_statements(const Body& body);

/// Keeps only what contributes to a call or to a container that `is_observed`.
Body keep_observed(const Body& body, const std::function<bool(const Container&)>& is_observed);

/// Gives each live range of a scalar its own transient, declared in the innermost scope that holds it.
Body privatize_scalars(const Body& body, NameSupply& names);

/// Turns conflict resolution that no map needs into a plain read and write.
Body drop_needless_resolution(const Body& body, PassContext& context);

/// Decides and merges branches, tightens bounds, and gives loops unit steps.
Body simplify_control(const Body& body, const Place& place, PassContext& context);

// Queries about the node at one position.

/// Removes an array store that is overwritten, or goes out of scope, before anything reads it.
Answer plan_dead_store(const Sequence& sequence, std::size_t position);
/// Turns an ordered loop into a map if no iteration depends on another, or only through a reorderable reduction.
Answer plan_map(const Sequence& sequence, std::size_t position);
/// Gives the iterations of an ordered loop their own copy of each transient whose values none of them passes on.
Answer plan_private_scratch(const Sequence& sequence, std::size_t position);
/// Puts an ordered loop twice into a branch, in one arm of which it can be a map.
Answer plan_specialize(const Sequence& sequence, std::size_t position);
/// Turns bounds that a branch sets into selections, and takes those that do not vary out of a map.
Answer plan_piecewise_bounds(const Sequence& sequence, std::size_t position);
/// Unrolls a short constant loop.
Answer plan_unroll(const Sequence& sequence, std::size_t position);
/// Turns `map l in 0:M * N { .. t[l // N, l % N] .. }` into two loops.
Answer plan_delinearize(const Sequence& sequence, std::size_t position);

/// Runs two ordered loops along the diagonals on which their iterations are independent.
Answer plan_wavefront(const Sequence& sequence, std::size_t position);

/// Gives a loop around matrix products that are likely tiny a version in which they are loops.
Answer plan_small_products(const Sequence& sequence, std::size_t position);

}  // namespace sdfuse::core
