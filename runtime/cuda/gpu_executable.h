#pragma once

#include <memory>

#include "runtime/cuda/gpu.h"
#include "runtime/executable.h"

namespace sdfuse::core {

/// The defaults, as changed by $SDFUSE_CUDA_GRAPHS (0 turns replay off), $SDFUSE_EMU_SEED and $SDFUSE_EMU_COUNTS.
GpuSettings gpu_settings_from_environment(bool emulated);

/// Its run() copies the arguments to the device, and the results back if all went well. The first one opens the
/// GPU, so a machine without one can compile.
std::unique_ptr<Executable> make_gpu_executable(const Program& scheduled, const Options& options,
                                                const GpuSettings& settings);

}  // namespace sdfuse::core
