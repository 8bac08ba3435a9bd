#include "api/stages.h"

#include <map>

#include "analysis/estimate/cost.h"
#include "api/internals.h"
#include "graph/algebra.h"
#include "graph/kinds.h"
#include "graph/names.h"
#include "graph/traverse.h"
#include "passes/schedule/schedule.h"
#include "passes/storage/workspace.h"

namespace sdfuse {

namespace {

void add_shared_arrays(const core::Body& body, std::map<std::string, std::vector<core::Expr>>& shapes) {
  for (const core::ContainerPtr& local : body.locals) shapes[local->name] = local->shape;
  for (const core::NodePtr& node : body.nodes) {
    if (is_map(*node)) continue;
    for (const core::Body* inner : bodies_of(*node)) add_shared_arrays(*inner, shapes);
  }
}

// A wave folds arrays that the rules had to leave.
void drop_refusals_made_good(Stages& stages) {
  std::map<std::string, std::vector<core::Expr>> before;
  std::map<std::string, std::vector<core::Expr>> after;
  add_shared_arrays(stages.optimized.body, before);
  add_shared_arrays(stages.scheduled.body, after);
  std::erase_if(stages.remarks, [&](const core::Remark& remark) {
    const auto array = remark.refusal && remark.rule != core::Rule::Parallelize ? before.find(remark.refusal->container)
                                                                                : before.end();
    return array != before.end() && !array->second.empty() && after[array->first] != array->second;
  });
}

}  // namespace

std::vector<std::string> guessed_sizes(const core::Program& program, const Options& options) {
  core::Arguments given;
  supply(program, options, given);
  std::vector<std::string> symbols = program.symbols;
  std::erase_if(symbols, [&](const std::string& symbol) { return given.sizes.contains(symbol); });
  return symbols;
}

core::Sizes report_sizes(const core::Program& program, const Options& options, const core::Sizes& hints) {
  core::Arguments given;
  supply(program, options, given);
  for (const std::string& symbol : program.symbols) {
    given.sizes.emplace(symbol, hints.contains(symbol) ? hints.at(symbol) : core::Estimate::kDefaultSize);
  }
  return given.sizes;
}

Stages compile_stages(const core::Program& program, const core::Options& options, const core::Sizes& sizes) {
  core::Optimized optimized = core::optimize(program, options);
  core::Optimized scheduled = schedule_within(program, optimized.program, options);
  Stages stages{.optimized = std::move(optimized.program),
                .scheduled = std::move(scheduled.program),
                .remarks = std::move(optimized.remarks)};
  drop_refusals_made_good(stages);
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
