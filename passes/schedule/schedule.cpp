#include "passes/schedule/schedule.h"

#include "graph/names.h"
#include "passes/normalize/bind.h"
#include "passes/overflow/limiter.h"
#include "passes/schedule/cpu/schedule.h"
#include "passes/schedule/cuda/schedule.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core {
namespace {

Optimized schedule_on_budget(const Program& program, const MemoryBudget& budget, const Options& options) {
  Program safe = with_unique_names(program);
  Limiter limiter(safe);
  safe.body = limiter.limit(safe.body);
  Optimized result =
      options.device == Device::Cuda ? schedule_cuda(safe, budget, options) : schedule_cpu(safe, budget, options);
  result.program.body = limiter.relax(result.program.body, Limiter::Loops::Unmapped);
  result.program = assign_slots(result.program, options, result.remarks);
  return result;
}

}  // namespace

Optimized schedule(const Program& program, const Options& options) {
  return schedule_on_budget(program, MemoryBudget(program), options);
}

Optimized schedule_within(const Program& source, const Program& optimized, const Options& options) {
  return schedule_on_budget(optimized, MemoryBudget(bind_defines(source, options.defines)), options);
}

}  // namespace sdfuse::core
