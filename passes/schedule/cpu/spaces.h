#pragma once

#include "passes/schedule/context.h"

namespace sdfuse::core::cpu {

/// Forgets where an earlier schedule has put transients.
Body without_spaces(const Body& body);

/// Scalars and arrays of a small constant size go on the stack, all other transients in the workspace. A grid map that
/// declares one of those gets a width, which says that each of its threads has a slice.
Body assign_spaces(const Body& body, ScheduleContext& context);

}  // namespace sdfuse::core::cpu
