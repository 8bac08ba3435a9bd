#pragma once

#include "graph/names.h"
#include "passes/options.h"
#include "passes/place.h"

namespace sdfuse::core {

/// Whether the node's own expressions hold an operation that has no vector form, on operands that `varies`.
bool has_scalar_operation(const Node& node, FpMode mode, const std::function<bool(const Expr&)>& varies);

/// Turns the branches and lazy operations in a map without inner loops into predicates, so that its body is straight
/// code. Only loads that might be out of bounds and stores to shared storage stay conditional, which vector units do
/// under a mask. Loads that are the same in all iterations go before the map, which is the result's last node.
///
/// A transient in Space::Private must hold one element per iteration, which may be rewritten with its own value.
Body predicated(const NodePtr& map, const Place& place, FpMode mode, Solver& solver, NameSupply& names);

}  // namespace sdfuse::core
