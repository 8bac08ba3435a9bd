#include "passes/schedule/schedule.h"

#include "passes/schedule/cpu/schedule.h"
#include "passes/storage/workspace.h"
#if __has_include("passes/schedule/cuda/schedule.h")
#include "passes/schedule/cuda/schedule.h"
#endif

namespace sdfuse::core {

Optimized schedule(const Program& program, const Options& options) {
#if __has_include("passes/schedule/cuda/schedule.h")
  Optimized result = options.device == Device::Cuda ? schedule_cuda(program, options) : schedule_cpu(program, options);
#else
  Optimized result = schedule_cpu(program, options);
#endif
  result.program = assign_slots(result.program, options, result.remarks);
  return result;
}

}  // namespace sdfuse::core
