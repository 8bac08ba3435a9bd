#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "api/graphviz.h"
#include "api/internals.h"
#include "api/stages.h"
#include "graph/names.h"
#include "graph/traverse.h"
#include "io/file.h"
#include "passes/schedule/schedule.h"
#include "sdfuse/query.h"
#include "sdfuse/viz.h"
#include "viz/advice.h"
#include "viz/indices.h"
#include "viz/lineage.h"
#include "viz/scene.h"
#include "viz/sources.h"
#include "viz/strings.h"

namespace sdfuse {
namespace {

namespace viz = core::viz;

std::string title_of(const core::Options& options, Stage stage) {
  const std::string limit = options.rewrite_limit ? viz::counted(*options.rewrite_limit, "rewrite") : "";
  if (stage == Stage::Scheduled) return limit.empty() ? "Scheduled" : "Scheduled after " + limit;
  if (!options.optimize) return "Input";
  return limit.empty() ? "After" : "After " + limit;
}

viz::Pane pane_of(std::string title, const Stages& stages, Stage stage, const core::Program& input) {
  const core::Program shown = stage == Stage::Scheduled ? stages.scheduled : viz::with_plain_indices(stages.optimized);
  const std::vector<core::GeneratedKernel>& kernels = stages.code.functions;
  std::vector<const core::Node*> roots(kernels.size());
  std::ranges::transform(kernels, roots.begin(), &core::GeneratedKernel::node);
  viz::Pane pane{.title = std::move(title),
                 .diagram = viz::make_diagram(shown, viz::locate_kernels(roots, shown)),
                 .launch_sites = stages.figures.kernels,
                 .temporary_bytes = static_cast<double>(stages.figures.temporary_bytes),
                 .traffic_bytes = stages.figures.traffic_bytes};
  std::vector<std::vector<int>> origins = viz::trace_kernels(roots, stages.scheduled, input);
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    pane.kernels.push_back({kernels[i].name, kernels[i].source, std::move(origins[i])});
  }
  return pane;
}

// Those that concern the most bytes come first.
std::vector<viz::Note> notes_of(std::vector<core::Remark> remarks) {
  std::ranges::stable_sort(remarks, std::ranges::greater(), &core::Remark::bytes);
  std::vector<viz::Note> notes;
  for (core::Remark& remark : remarks) {
    for (const core::Origin& origin : remark.nodes) {
      if (origin.location.file) remark.message = viz::without_folder(std::move(remark.message), *origin.location.file);
    }
    viz::Advice advice =
        remark.refusal ? viz::advice_on(name_of(remark.refusal->reason), remark.refusal->remedy) : viz::Advice();
    notes.push_back({std::move(remark), std::move(advice.why), std::move(advice.remedy)});
  }
  return notes;
}

std::map<int, viz::SourceLine> lines_of(const Program& program, const PictureOptions& picture) {
  viz::Sources sources(Internals::file(program), picture.source_folders);
  std::map<int, viz::SourceLine> lines;
  for_each_node(Internals::graph(program).body, [&](const core::Node& node) {
    const auto& [id, location] = node.origin;
    if (location.known()) lines[id] = {location, picture.quote_source ? sources.line(location) : ""};
  });
  return lines;
}

core::Options picture_settings(const Program& program, const Options& options, const PictureOptions& picture) {
  core::Options settings = settings_for(options, program);
  settings.optimize = settings.optimize && picture.stage != Stage::Input;
  if (settings.optimize) settings.rewrite_limit = picture.rewrites;
  return settings;
}

std::string dataflow_json(const Program& program, const Options& options, const PictureOptions& picture) {
  const core::Program& graph = Internals::graph(program);
  const core::Options settings = picture_settings(program, options, picture);
  core::Program shown = core::optimize(graph, settings).program;
  if (picture.stage == Stage::Scheduled) shown = schedule_within(graph, shown, settings).program;
  return to_json(dataflow(Internals::wrap(with_plain_names(shown), Internals::file(program))));
}

viz::Scene scene_of(const Program& program, const Options& options, const PictureOptions& picture, bool compares) {
  const core::Program& graph = Internals::graph(program);
  core::Options settings = picture_settings(program, options, picture);
  const core::Sizes sizes = report_sizes(graph, options, settings.hints);
  const Stages chosen = compile_stages(graph, settings, sizes);
  const std::string title = title_of(settings, picture.stage);

  viz::Scene scene{.program = graph.name,
                   .setting = settings.device == core::Device::Cuda ? "cuda" : "cpu",
                   .unfold = picture.unfold,
                   .notes = notes_of(chosen.remarks)};
  const std::vector<std::string> guessed = guessed_sizes(graph, options);
  if (!sizes.empty()) scene.setting += " at " + viz::sizes_text(sizes, guessed);
  if (!guessed.empty()) scene.setting += guessed.size() == sizes.size() ? " (guessed)" : " (partly guessed)";
  const bool is_input = !settings.optimize && picture.stage != Stage::Scheduled;
  if (!compares || is_input) {
    scene.panes.push_back(pane_of(title, chosen, picture.stage, chosen.optimized));
    return scene;
  }
  settings.optimize = false;
  settings.rewrite_limit.reset();
  const Stages input = compile_stages(graph, settings, sizes);
  scene.panes.push_back(pane_of("Before", input, Stage::Input, input.optimized));
  scene.panes.push_back(pane_of(title, chosen, picture.stage, input.optimized));
  return scene;
}

PictureFormat format_of(const std::filesystem::path& file) {
  std::string extension = file.extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (extension == ".dot") return PictureFormat::Dot;
  if (extension == ".svg") return PictureFormat::Svg;
  if (extension == ".html") return PictureFormat::Html;
  if (extension == ".json") return PictureFormat::Json;
  throw Error(file.string() + ": a picture is saved as .html, .svg, .dot or .json, and this name ends in none of them");
}

}  // namespace

std::string draw(const Program& program, PictureFormat format, const Options& options, const PictureOptions& picture) {
  if (picture.rewrites.value_or(0) < 0) throw Error(fmt::format("cannot stop after {} rewrites", *picture.rewrites));
  if (format == PictureFormat::Svg || format == PictureFormat::Html) require_graphviz();
  return at_boundary(Internals::file(program), [&] {
    if (format == PictureFormat::Json) return dataflow_json(program, options, picture);
    const bool is_page = format == PictureFormat::Html;
    viz::Scene scene = scene_of(program, options, picture, is_page || picture.compare);
    if (!is_page) return format == PictureFormat::Dot ? to_dot(scene) : to_svg(scene, run_graphviz);
    scene.lines = lines_of(program, picture);
    return to_html(scene, run_graphviz);
  });
}

void save_picture(const Program& program, const std::filesystem::path& file, const Options& options,
                  const PictureOptions& picture) {
  const std::string content = draw(program, format_of(file), options, picture);
  at_boundary(file, [&] { core::replace_file(file, content); });
}

}  // namespace sdfuse
