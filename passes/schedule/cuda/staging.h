#pragma once

#include <optional>

#include "passes/schedule/cuda/stage.h"

// Ways to move the data of a flat stage through faster storage. Each is absent where it does not apply.
namespace sdfuse::core::cuda {

/// Each thread takes several neighbouring points, and moves their elements through small private arrays.
std::optional<KernelWork> with_wide_accesses(ScheduleContext& context, const KernelWork& stage);
/// Arrays that are read across their rows go through tiles in shared memory.
std::optional<KernelWork> with_transposed_tiles(ScheduleContext& context, const KernelWork& stage);
/// Each block counts into the first bins of a histogram in shared memory, and adds them to the result at its end.
std::optional<KernelWork> with_shared_bins(ScheduleContext& context, const KernelWork& stage);

}  // namespace sdfuse::core::cuda
