#pragma once

#include "passes/optimize.h"
#include "passes/storage/budget.h"

namespace sdfuse::core {

/// Grid maps become threads and block maps vector loops. No update is left that two threads or lanes could make to one
/// element, so generated code needs no atomics, and its results do not depend on the number of threads.
Optimized schedule_cpu(const Program& program, const MemoryBudget& budget, const Options& options);

}  // namespace sdfuse::core
