#pragma once

#include <vector>

#include "passes/schedule/cuda/sequence.h"

namespace sdfuse::core::cuda {

/// Finished steps as a sequence in which independent kernels with equally many threads per block form packs.
std::vector<NodePtr> packed(ScheduleContext& context, const std::vector<HostStep>& steps);

}  // namespace sdfuse::core::cuda
