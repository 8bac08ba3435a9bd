#include "sdfuse/explain.h"

#include <algorithm>
#include <cmath>

#include "api/internals.h"
#include "api/stages.h"
#include "codegen/cuda/launch/register_cap.h"
#include "codegen/cuda/report/warnings.h"
#include "graph/traverse.h"
#include "viz/sources.h"

namespace sdfuse {
namespace {

Place quoted_place(const core::Origin& origin, core::viz::Sources& sources) {
  const core::SourceLocation& location = origin.location;
  return {origin.id, location.file ? *location.file : "", location.line, location.column, sources.line(location)};
}

Remark from_core(const core::Remark& remark, core::viz::Sources& sources) {
  Remark result{.rule = std::string(name_of(remark.rule)), .message = remark.message, .bytes = remark.bytes};
  for (const core::Origin& origin : remark.nodes) result.places.push_back(quoted_place(origin, sources));
  if (!remark.refusal) return result;
  const core::Refusal& why = *remark.refusal;
  Refusal refusal{std::string(name_of(why.reason)), why.container, {}, why.witness, why.remedy};
  for (const auto& [text, origin] : why.accesses) refusal.accesses.push_back({text, quoted_place(origin, sources)});
  result.refusal = std::move(refusal);
  return result;
}

std::int64_t nearest_count(double count) { return std::llround(std::min(count, 0x1p62)); }

std::int64_t total_times(const std::vector<core::cuda::HostSite>& sites) {
  double times = 0;
  for (const core::cuda::HostSite& site : sites) times += site.times;
  return nearest_count(times);
}

GpuReport gpu_report(const core::Program& input, const Stages& stages, const core::Options& settings,
                     const core::Sizes& sizes, core::viz::Sources& sources) {
  const core::cuda::LaunchList list = core::cuda::list_launches(stages.scheduled, stages.code, sizes);
  GpuReport report{.waits = total_times(list.waits), .library_calls = total_times(list.products)};
  for (const core::cuda::LaunchSite& site : list.launches) {
    report.launches.push_back({site.kernel, nearest_count(site.blocks), site.threads, nearest_count(site.times),
                               site.bytes, site.is_guess, quoted_place(site.main_member->origin, sources),
                               core::cuda::register_cap(settings, *site.node)});
  }
  for (const core::cuda::LaunchWarning& warning : warnings_about(list, {input, stages.optimized, stages.remarks})) {
    report.warnings.push_back({std::string(name_of(warning.weakness)), warning.kernel, warning.message, warning.cause,
                               quoted_place(warning.origin, sources)});
  }
  return report;
}

// A scalar input may count the steps of a loop.
core::Sizes with_scalar_inputs(core::Sizes sizes, const core::Program& program, const Options& options) {
  for (const core::ContainerPtr& argument : program.arguments) {
    const auto given = options.sizes.find(argument->name);
    if (given != options.sizes.end() && argument->is_scalar() && !is_float(argument->type)) sizes.insert(*given);
  }
  return sizes;
}

}  // namespace

Report explain(const Program& program, const Options& options) {
  return at_boundary(Internals::file(program), [&] {
    const core::Program& graph = Internals::graph(program);
    core::Options settings = settings_for(options, program);
    Report report{.program = graph.name, .sizes = report_sizes(graph, options, settings.hints)};
    const Stages after = compile_stages(graph, settings, report.sizes);
    report.after = after.figures;
    report.guessed_sizes = guessed_sizes(graph, options);
    for_each_node(after.optimized.body, [&](const core::Node& node) {
      const auto* loop = node.as<core::Loop>();
      report.guessed_loops +=
          node.as<core::While>() != nullptr || (loop != nullptr && trip_count(*loop).has_load()) ? 1 : 0;
    });
    core::viz::Sources sources(Internals::file(program));
    for (const core::Remark& remark : after.remarks) report.remarks.push_back(from_core(remark, sources));
    if (settings.device == core::Device::Cuda)
      report.gpu = gpu_report(graph, after, settings, with_scalar_inputs(report.sizes, graph, options), sources);
    settings.optimize = false;
    report.before = compile_stages(graph, settings, report.sizes).figures;
    report.determinism = determinism(program, options);
    return report;
  });
}

}  // namespace sdfuse
