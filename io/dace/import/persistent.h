#pragma once

#include <vector>

#include "io/dace/import/context.h"

namespace sdfuse::core::dace {

/// Generated code has no memory of its own, so the caller must hold what a program keeps between calls. This takes
/// those of Context::persistent that may be read before they are written out of the body's transients, and returns
/// them.
std::vector<ContainerPtr> take_state_between_calls(const Context& context, const std::vector<ContainerPtr>& arguments,
                                                   Body& body);

}  // namespace sdfuse::core::dace
