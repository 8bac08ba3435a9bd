#pragma once

#include <vector>

#include "graph/program.h"
#include "viz/diagram.h"

// Ties kernels to the nodes of earlier stages, by the origins that rewrites keep.
namespace sdfuse::core::viz {

/// The node of `program` that each kernel is scheduled from.
KernelMarks locate_kernels(const std::vector<const Node*>& kernels, const Program& program);

/// For each kernel, the origins of the statements of `input` whose work it does. A statement that is no longer in
/// `scheduled` counts for the kernels that use its value.
std::vector<std::vector<int>> trace_kernels(const std::vector<const Node*>& kernels, const Program& scheduled,
                                            const Program& input);

}  // namespace sdfuse::core::viz
