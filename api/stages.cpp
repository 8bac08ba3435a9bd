#include "api/stages.h"

#include "analysis/estimate/cost.h"
#include "api/internals.h"
#include "graph/algebra.h"
#include "graph/names.h"
#include "passes/schedule/schedule.h"
#include "passes/storage/workspace.h"

namespace sdfuse {

core::Sizes report_sizes(const core::Program& program, const Options& options) {
  core::Arguments given;
  supply(program, options, given);
  for (const std::string& symbol : program.symbols) {
    given.sizes.emplace(symbol, core::Estimate::kDefaultSize);
  }
  return given.sizes;
}

Stages compile_stages(const core::Program& program, const core::Options& options, const core::Sizes& sizes) {
  core::Optimized optimized = core::optimize(program, options);
  core::Optimized scheduled = schedule_within(program, optimized.program, options);
  Stages stages{.optimized = std::move(optimized.program),
                .scheduled = std::move(scheduled.program),
                .remarks = std::move(optimized.remarks)};
  stages.remarks.insert(stages.remarks.end(), scheduled.remarks.begin(), scheduled.remarks.end());
  stages.code = generate(stages.scheduled, options);

  const std::optional<std::int64_t> workspace = evaluate(workspace_bytes(stages.scheduled), sizes);
  if (!workspace) throw core::InternalError("the symbols do not determine the workspace's size");
  const core::Program unique = with_unique_names(stages.optimized);
  const core::CostModel costs(machine_of(options.device), core::Estimate(unique, sizes));
  stages.figures = {stages.code.kernels, *workspace, traffic_bytes(unique, costs)};
  return stages;
}

}  // namespace sdfuse
