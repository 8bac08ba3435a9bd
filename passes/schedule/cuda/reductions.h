#pragma once

#include <vector>

#include "passes/loops/band.h"
#include "passes/schedule/cuda/stage.h"

namespace sdfuse::core::cuda {

/// The stages that run an outermost nest. Where its iterations update the same elements, one worker takes all of them,
/// or each chunk leaves partial results that a later stage combines in a fixed order. Atomics are the last resort.
std::vector<KernelWork> stages_of(ScheduleContext& context, const Band& band);

}  // namespace sdfuse::core::cuda
