#include "sdfuse/explain.h"

#include "api/internals.h"
#include "api/stages.h"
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

}  // namespace

Report explain(const Program& program, const Options& options) {
  return at_boundary(Internals::file(program), [&] {
    const core::Program& graph = Internals::graph(program);
    Report report{.program = graph.name, .sizes = report_sizes(graph, options)};
    core::Options settings = to_core(options, graph);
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
    settings.optimize = false;
    report.before = compile_stages(graph, settings, report.sizes).figures;
    report.determinism = determinism(program, options);
    return report;
  });
}

}  // namespace sdfuse
