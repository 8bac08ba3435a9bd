#include "passes/schedule/schedule.h"

#include "passes/schedule/cpu/schedule.h"
#include "passes/schedule/cuda/schedule.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core {

Optimized schedule(const Program& program, const Options& options) {
  Optimized result = options.device == Device::Cuda ? schedule_cuda(program, options) : schedule_cpu(program, options);
  result.program = assign_slots(result.program, options, result.remarks);
  return result;
}

}  // namespace sdfuse::core
