#include "sdfuse/explain.h"

#include "analysis/cost.h"
#include "api/internals.h"
#include "graph/algebra.h"
#include "graph/names.h"
#include "passes/schedule/schedule.h"
#include "passes/storage/workspace.h"

namespace sdfuse {
namespace {

Place place_of(const core::Origin& origin) {
  const core::SourceLocation& location = origin.location;
  return {origin.id, location.file ? *location.file : "", location.line, location.column};
}

Remark from_core(const core::Remark& remark) {
  Remark result{.rule = std::string(name_of(remark.rule)), .message = remark.message, .bytes = remark.bytes};
  for (const core::Origin& origin : remark.nodes) result.places.push_back(place_of(origin));
  if (!remark.refusal) return result;
  const core::Refusal& why = *remark.refusal;
  Refusal refusal{std::string(name_of(why.reason)), why.container, {}, why.witness, why.remedy};
  for (const core::AccessNote& access : why.accesses)
    refusal.accesses.push_back({access.text, place_of(access.origin)});
  result.refusal = std::move(refusal);
  return result;
}

core::Sizes sizes_of(const core::Program& program, const Options& options) {
  core::Arguments given;
  supply(program, options, given);
  for (const std::string& symbol : program.symbols)
    given.sizes.emplace(symbol, static_cast<std::int64_t>(core::CostModel::kDefaultSize));
  return given.sizes;
}

Figures measure(const core::Program& program, const core::Options& options, const core::Sizes& sizes,
                std::vector<Remark>& remarks) {
  const core::Optimized optimized = core::optimize(program, options);
  const core::Optimized scheduled = schedule(optimized.program, options);
  for (const core::Optimized* stage : {&optimized, &scheduled}) {
    for (const core::Remark& remark : stage->remarks) remarks.push_back(from_core(remark));
  }
  const std::optional<std::int64_t> workspace = evaluate(workspace_bytes(scheduled.program), sizes);
  if (!workspace) throw core::InternalError("the symbols do not determine the workspace's size");
  return {
      generate(scheduled.program, options).kernels, *workspace,
      traffic_bytes(core::with_unique_names(optimized.program), core::CostModel(machine_of(options.device), sizes))};
}

}  // namespace

Report explain(const Program& program, const Options& options) {
  return at_boundary(Internals::file(program), [&] {
    const core::Program& graph = Internals::graph(program);
    Report report{.program = graph.name, .sizes = sizes_of(graph, options)};
    core::Options settings = to_core(options, graph);
    report.after = measure(graph, settings, report.sizes, report.remarks);
    settings.optimize = false;
    std::vector<Remark> unreported;
    report.before = measure(graph, settings, report.sizes, unreported);
    return report;
  });
}

}  // namespace sdfuse
