#pragma once

#include "codegen/generate.h"

namespace sdfuse::core {

/// Prints a program that is scheduled for CUDA. nvcc builds the whole source, and NVRTC its kernels.
GeneratedCode generate_cuda(const Program& scheduled, const Options& options);

}  // namespace sdfuse::core
