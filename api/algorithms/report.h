#pragma once

#include "api/algorithms/structure.h"
#include "passes/optimize.h"
#include "sdfuse/algorithms.h"

namespace sdfuse::core::arrays {

/// The calls, groups and splits of a plan, read off what the optimizer has made of lower()'s program.
algorithms::Plan describe_fusion(const Structure& structure, const Optimized& optimized);

}  // namespace sdfuse::core::arrays
