#pragma once

#include "passes/loops/band.h"
#include "passes/schedule/cuda/band.h"

namespace sdfuse::core::cuda {

/// How many workers may each have arrays of this size in the workspace.
Expr affordable_workers(const ScheduleContext& context, const Expr& bytes);

/// Finishes a kernel whose grid is `grid`. What its threads declare becomes Private if it is small. Each other array
/// that is not Shared gets a slice of the workspace for each block or thread, with the thread index fastest; a bounded
/// number of blocks then take turns at the grid. Returns the kernel, and the declarations of the slices.
Body with_storage(ScheduleContext& context, Band grid);

}  // namespace sdfuse::core::cuda
