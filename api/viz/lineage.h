#pragma once

#include <vector>

#include "codegen/generate.h"
#include "io/viz/diagram.h"

// Ties kernels to the nodes of earlier stages, by the origins that rewrites keep.
namespace sdfuse {

/// The node of `program` that each kernel is scheduled from.
core::viz::KernelMarks locate_kernels(const std::vector<core::GeneratedKernel>& kernels, const core::Program& program);

/// For each kernel, the origins of the statements of `input` whose work it does. A statement that is no longer in
/// `scheduled` counts for the kernels that use its value.
std::vector<std::vector<int>> trace_kernels(const std::vector<core::GeneratedKernel>& kernels,
                                            const core::Program& scheduled, const core::Program& input);

}  // namespace sdfuse
