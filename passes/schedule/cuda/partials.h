#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "passes/loops/band.h"
#include "passes/schedule/cuda/collisions.h"
#include "passes/schedule/cuda/stage.h"

// Reductions in two steps: partial results for each chunk of the iterations, then a stage that combines them.
namespace sdfuse::core::cuda {

/// For a band with too few iterations to fill the device, each of which holds one long reduction.
std::optional<std::vector<KernelWork>> split_long_reduction(ScheduleContext& context, const Band& band,
                                                            const std::set<std::string>& atomic);

/// For one map whose trees span it: a stage for each level of runs, and one for the rest.
std::vector<KernelWork> split_trees(ScheduleContext& context, const Band& band);

/// Gives each chunk its own copy of the arrays that iterations share, unless the copies would outweigh the work.
std::optional<std::vector<KernelWork>> copy_per_chunk(ScheduleContext& context, const Band& band);

}  // namespace sdfuse::core::cuda
