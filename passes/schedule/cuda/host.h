#pragma once

#include "passes/schedule/context.h"

namespace sdfuse::core::cuda {

/// Whether the node is a map that deserves a kernel of its own.
bool is_launched(const Node& node);
/// Whether the host must step through the node, because it launches, calls or leaves a loop.
bool is_driven_by_host(const Node& node);

/// Puts each argument, and each transient that is declared outside kernels, on the host or on the device. Small values
/// that only the host computes stay there. Whatever the host needs of a device value, a Transfer brings before.
/// Afterwards a node that the host does not drive is the host's own if it writes Host storage, else the device's.
Program divide_between_host_and_device(ScheduleContext& context, const Program& program);

}  // namespace sdfuse::core::cuda
