#pragma once

#include <cstdint>

#include "graph/node.h"

namespace sdfuse::core {

// What one node costs by itself, for Estimate::total, and how much code a subtree is.

/// The cost in additions of the node's own expressions, less their subscripts.
std::int64_t own_cost(const Node& node);
std::int64_t cost_of(const Expr& expr);
/// 1 for a node without bodies.
std::int64_t own_statements(const Node& node);

/// The operations and memlets in the text of a subtree.
std::int64_t code_size(const Node& node);
std::int64_t code_size(const Body& body);

}  // namespace sdfuse::core
