#pragma once

#include "graph/program.h"

namespace sdfuse::core {

/// Forgets where an earlier schedule has put transients.
Body without_spaces(const Body& body);

/// Scalars and arrays of a small constant size go on the stack, all other transients in the workspace. A grid map that
/// declares one of those gets a width, which is the number of its slices.
Body assign_spaces(const Body& body);

}  // namespace sdfuse::core
