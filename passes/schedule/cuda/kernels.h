#pragma once

#include <optional>

#include "passes/schedule/cuda/stage.h"

// Laying work out on blocks and threads. Each result holds one kernel, and declares the workspace that it needs.
namespace sdfuse::core::cuda {

/// A kernel that is meant for a pack gets the usual number of threads, whatever would suit it alone.
Body kernel_of(ScheduleContext& context, const KernelWork& stage, bool is_packed);

/// A nest with the grid and block maps that its author chose, unless they do not form a kernel.
std::optional<Body> kernel_as_written(ScheduleContext& context, const NodePtr& nest);

}  // namespace sdfuse::core::cuda
