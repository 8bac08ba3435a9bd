#pragma once

#include "passes/context.h"
#include "passes/plan.h"

// Less storage for the same values, decided by how far apart the iterations that share an element are.
namespace sdfuse::core {

/// For the arrays that `body` declares: splits dimensions whose subscripts do not vary in it, moves an array into the
/// one node that uses it if no value outlives an iteration, and turns a sliding window into carried scalars.
Body shrink_transients(const Body& body, const Place& place, PassContext& context);

/// The query for one of them, which the sequence must use.
Answer plan_shrink(const Sequence& sequence, const ContainerPtr& array);

/// Folds the dimension along which an ordered loop slides into a ring, for windows that scalars cannot hold.
/// When explaining, it also says why each remaining array stays.
Body fold_into_rings(const Body& body, const Place& place, PassContext& context);
Answer plan_ring(const Sequence& sequence, const ContainerPtr& array);

/// Keeps in scalars the neighbouring levels of arrays that must stay in memory. Each store still reaches memory.
Answer plan_carry(const Sequence& sequence, std::size_t position);

/// Keeps in scalars the elements that a column's ordered loop updates under a condition, and stores them after it.
Answer plan_hold(const Sequence& sequence, std::size_t position);

}  // namespace sdfuse::core
