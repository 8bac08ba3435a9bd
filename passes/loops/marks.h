#pragma once

#include <set>
#include <string>

#include "graph/node.h"

namespace sdfuse::core {

// Changing who runs a loop, and nothing else.

NodePtr with_level(const NodePtr& loop, Mapping::Level level);
/// The same nodes with no map marked grid or block.
NodePtr without_mappings(const NodePtr& node);

/// For one thread: maps become ordered loops, and updates plain assignments unless their container is in `atomic`.
Body serialized(const Body& body, const std::set<std::string>& atomic = {});

/// The sequence with the members of its packs in their place.
Body without_packs(const Body& body);

}  // namespace sdfuse::core
