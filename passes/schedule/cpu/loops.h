#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/names.h"
#include "graph/traverse.h"

// Small tools for reading and building loops.
namespace sdfuse::core::cpu {

/// A transient in Space::Private, whose last subscript tells the lanes of a vector loop apart.
ContainerPtr make_per_lane(std::string name, Type type, std::vector<Expr> shape);
/// A constant that `end - begin` of an ascending loop cannot exceed: the length of a strip or a tile.
std::optional<std::int64_t> constant_extent(const Loop& loop);

/// The cost in additions of the node's own expressions, less their subscripts.
std::int64_t own_cost(const Node& node);
/// The operations and memlets in the text of a subtree.
std::int64_t code_size(const Node& node);
std::int64_t code_size(const Body& body);

}  // namespace sdfuse::core::cpu
