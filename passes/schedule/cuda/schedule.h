#pragma once

#include "passes/optimize.h"
#include "passes/storage/budget.h"

namespace sdfuse::core {

/// Divides the program between host and device and makes kernels of its nests, in the form that kernel.h describes.
/// Throws Error for an architecture or a block shape that no supported device has.
Optimized schedule_cuda(const Program& program, const MemoryBudget& budget, const Options& options);

}  // namespace sdfuse::core
