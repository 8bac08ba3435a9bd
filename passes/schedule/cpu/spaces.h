#pragma once

#include "graph/program.h"

namespace sdfuse::core {

/// Scalars and arrays of a small constant size go on the stack, all other transients in the workspace. A grid map that
/// declares one of those gets a width, which is the number of its slices.
Body assign_spaces(const Body& body);

}  // namespace sdfuse::core
