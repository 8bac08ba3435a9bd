#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/program.h"

// A program as nested dataflow graphs: what every format draws. All its text is printable().
namespace sdfuse::core::viz {

enum class Shape : std::uint8_t {
  // Access nodes.
  Argument,
  Transient,
  Scalar,
  Carried,
  Mixed,  ///< A bundle of containers of several kinds.
  // Leaves.
  Tasklet,
  Library,
  Control,
  // Scopes.
  Map,
  Loop,
  Branch,
  Arm,
  Pack,
  Group,  ///< A stretch of a long sequence.
};
/// The class that styles it.
std::string_view shape_name(Shape shape);
constexpr bool is_access(Shape shape) { return shape <= Shape::Mixed; }

struct Box {
  Shape shape = Shape::Tasklet;
  std::vector<std::string> label;       ///< Short lines.
  std::string caption;                  ///< Below the label: its kernels and its place in the source.
  std::string text;                     ///< All that the label abridges.
  std::vector<std::string> containers;  ///< Of an access node.
  std::vector<std::string> reads;       ///< Of a scope: every memlet, even one that no edge shows.
  std::vector<std::string> writes;
  std::vector<int> origins;          ///< Of the nodes that it stands for, without those inside it.
  std::vector<int> kernels;          ///< Those that it becomes, numbered from 0.
  std::optional<std::size_t> sheet;  ///< What a scope holds.
};

/// The memlets between an access node and a leaf or a scope. Without containers it only orders its ends.
struct Edge {
  std::size_t from = 0;
  std::size_t to = 0;
  std::vector<std::string> label;
  std::vector<std::string> containers;
};

/// One flat graph. Every edge leads to a later box.
struct Sheet {
  std::vector<Box> boxes;
  std::vector<Edge> edges;
};

/// The first sheet is the program's body, and the sheet of a scope follows the sheet that the scope is on.
using Diagram = std::vector<Sheet>;

/// The kernels that each node becomes.
using KernelMarks = std::map<const Node*, std::vector<int>>;

Diagram make_diagram(const Program& program, const KernelMarks& kernels);

/// For each sheet, whether a picture shows it. Otherwise its scope is folded.
using Unfolding = std::vector<bool>;

/// Opens whole levels, outermost first, while at most `most_boxes` show.
Unfolding unfold_within(const Diagram& diagram, std::size_t most_boxes);

}  // namespace sdfuse::core::viz
