#pragma once

#include <vector>

#include "passes/schedule/cuda/sequence.h"

namespace sdfuse::core::cuda {

/// What every toolkit and driver accepts, and what launches fastest.
constexpr std::int64_t kMostPackParameterBytes = 4096;

/// Finished steps as a sequence in which independent kernels with equally many threads per block form packs.
std::vector<NodePtr> packed(ScheduleContext& context, const std::vector<Step>& steps);

}  // namespace sdfuse::core::cuda
