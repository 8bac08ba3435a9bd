#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "graph/remark.h"
#include "viz/diagram.h"
#include "viz/layout.h"

// Everything that a picture shows, as plain data, and the three formats.
namespace sdfuse::core::viz {

struct Kernel {
  std::string name;
  std::string code;
  std::vector<int> origins;  ///< The input's statements whose work it does.
};

/// One stage of the program.
struct Pane {
  std::string title;
  Diagram diagram;
  std::vector<Kernel> kernels;
  // As `explain` counts them.
  std::int64_t launch_sites = 0;
  double temporary_bytes = 0;
  double traffic_bytes = 0;
};

/// A remark, with the words that explain a refusal's reason.
struct Note {
  Remark remark;
  std::string why;
  std::string remedy;
};

struct SourceLine {
  SourceLocation location;
  std::string text;  ///< Empty if it is not quoted.
};

struct Scene {
  std::string program;
  std::string setting;      ///< The target and the sizes.
  std::vector<Pane> panes;  ///< The input first, if there are two.
  bool unfold = false;      ///< Whether to open every scope, however large the graph is.
  // Only the page shows the rest.
  std::vector<Note> notes;
  std::map<int, SourceLine> lines;  ///< By origin.
};

std::string to_dot(const Scene& scene);
std::string to_svg(const Scene& scene, const Graphviz& graphviz);
std::string to_html(const Scene& scene, const Graphviz& graphviz);

/// The sheets that a picture shows if it cannot fold.
Unfolding still_unfolding(const Scene& scene, const Pane& pane);
/// Such as `2 kernels · 8.4 MB temporary · 33.6 MB traffic`.
std::string figures_text(const Pane& pane);

}  // namespace sdfuse::core::viz
