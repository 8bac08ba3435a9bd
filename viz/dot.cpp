#include <fmt/core.h>

#include "viz/scene.h"
#include "viz/strings.h"

namespace sdfuse::core::viz {
namespace {

// Graphviz expands both backslash escapes and HTML entities in a label.
std::string quoted(const std::vector<std::string>& lines) {
  std::string text;
  for (const char letter : joined(lines, "\n")) {
    switch (letter) {
      case '"': text += "\\\""; break;
      case '\\': text += "\\\\"; break;
      case '&': text += "&amp;"; break;
      case '\n': text += "\\n"; break;
      default: text += letter;
    }
  }
  return '"' + text + '"';
}

struct Look {
  std::string_view shape;
  std::string_view style;
  std::string_view line;
  std::string_view fill;
  int pen = 1;
};

// The colours are those of page/picture.css.
Look look_of(Shape shape) {
  switch (shape) {
    case Shape::Argument: return {"ellipse", "filled", "#2563b0", "#dbeafe", 2};
    case Shape::Transient: return {"ellipse", "filled,dashed", "#b45309", "#fde9c4"};
    case Shape::Scalar: return {"ellipse", "filled", "#a3abb8", "#f1f3f6"};
    case Shape::Carried: return {"ellipse", "filled,diagonals", "#15803d", "#d7f5df"};
    case Shape::Mixed: return {"ellipse", "filled,dotted", "#5b6575", "#e4e8ee"};
    case Shape::Tasklet: return {"octagon", "filled", "#5b6575", "#ffffff"};
    case Shape::Library: return {"component", "filled", "#1c222b", "#ffffff", 2};
    case Shape::Control: return {"box", "filled", "#b4233c", "#ffffff"};
    case Shape::Map: return {"trapezium", "filled", "#0f7f86", "#eefafa"};
    case Shape::Loop: return {"box", "filled,rounded", "#5b6575", "#f6f7f9"};
    case Shape::Branch: return {"hexagon", "filled", "#a16207", "#fffbeb"};
    case Shape::Pack: return {"box3d", "filled", "#b0338a", "#fdf2fa"};
    case Shape::Arm:
    case Shape::Group: break;
  }
  return {"box", "filled,dashed", "#8a93a2", "#ffffff"};
}

std::string attributes_of(const Box& box) {
  const Look look = look_of(box.shape);
  const std::string_view line = box.kernels.empty() ? look.line : "#6d3fc0";
  return fmt::format(R"(color="{}", fillcolor="{}", class="{}", penwidth={})", line, look.fill, shape_name(box.shape),
                     box.kernels.empty() ? look.pen : 3);
}

/// An open scope is a cluster. Memlets reach it at an entry node and leave it at an exit node.
class PaneWriter {
 public:
  PaneWriter(const Diagram& diagram, Unfolding shown, std::size_t number, std::string& out)
      : diagram_(diagram), shown_(std::move(shown)), number_(number), out_(out) {}

  void write_sheet(std::size_t sheet, const std::string& indent) {
    const auto& [boxes, edges] = diagram_[sheet];
    for (std::size_t i = 0; i < boxes.size(); ++i) {
      if (is_open(boxes[i])) {
        write_scope(sheet, i, indent);
      } else {
        write_node(boxes[i], entry_of(sheet, i), indent);
      }
    }
    for (const Edge& edge : edges) {
      std::string attributes = edge.label.empty() ? "" : fmt::format(" [label={}]", quoted(edge.label));
      if (edge.containers.empty()) attributes = " [style=dotted]";
      out_ += fmt::format("{}{} -> {}{};\n", indent, exit_of(sheet, edge.from), entry_of(sheet, edge.to), attributes);
    }
  }

 private:
  bool is_open(const Box& box) const { return box.sheet && shown_[*box.sheet]; }
  std::string entry_of(std::size_t sheet, std::size_t box) const {
    return fmt::format("n{}_{}_{}", number_, sheet, box);
  }
  std::string exit_of(std::size_t sheet, std::size_t box) const {
    return entry_of(sheet, box) + (is_open(diagram_[sheet].boxes[box]) ? "_exit" : "");
  }

  void write_node(const Box& box, const std::string& name, const std::string& indent) {
    std::vector<std::string> lines = box.label;
    if (!box.caption.empty()) lines.push_back(box.caption);
    const Look look = look_of(box.shape);
    out_ += fmt::format("{}{} [label={}, shape={}, style=\"{}\", {}];\n", indent, name, quoted(lines), look.shape,
                        look.style, attributes_of(box));
  }

  void write_scope(std::size_t sheet, std::size_t position, const std::string& outer) {
    const Box& box = diagram_[sheet].boxes[position];
    const std::string entry = entry_of(sheet, position);
    const std::string exit = exit_of(sheet, position);
    const std::string indent = outer + "  ";
    out_ += fmt::format("{}subgraph cluster_{} {{\n{}graph [label=\"\", style=filled, {}];\n", outer, entry, indent,
                        attributes_of(box));
    write_node(box, entry, indent);
    out_ += fmt::format("{}{} [label=\"\", shape={}, height=0.12, {}];\n", indent, exit,
                        box.shape == Shape::Map ? "invtrapezium" : "point", attributes_of(box));
    write_sheet(*box.sheet, indent);

    const auto& [boxes, edges] = diagram_[*box.sheet];
    std::vector<bool> has_input(boxes.size());
    std::vector<bool> has_output(boxes.size());
    for (const Edge& edge : edges) has_output[edge.from] = has_input[edge.to] = true;
    const auto tie = [&](const std::string& from, const std::string& to) {
      out_ += fmt::format("{}{} -> {} [style=dotted, arrowhead=none];\n", indent, from, to);
    };
    for (std::size_t i = 0; i < boxes.size(); ++i) {
      if (!has_input[i]) tie(entry, entry_of(*box.sheet, i));
      if (!has_output[i]) tie(exit_of(*box.sheet, i), exit);
    }
    if (boxes.empty()) tie(entry, exit);
    out_ += outer + "}\n";
  }

  const Diagram& diagram_;
  Unfolding shown_;
  std::size_t number_;
  std::string& out_;
};

}  // namespace

std::string to_dot(const Scene& scene) {
  std::string text = fmt::format(R"(digraph sdfuse {{
  graph [label={}, labelloc=t, fontname=monospace, ranksep=0.25];
  node [fontname=monospace, fontsize=11, height=0.3];
  edge [fontname=monospace, fontsize=10, color="#7b8494", arrowsize=0.7];
)",
                                 quoted({printable(scene.program), printable(scene.setting)}));
  for (std::size_t i = 0; i < scene.panes.size(); ++i) {
    const Pane& pane = scene.panes[i];
    text += fmt::format("  subgraph cluster_{} {{\n    graph [label={}, color=\"#d5dae2\"];\n", i,
                        quoted({pane.title, figures_text(pane)}));
    PaneWriter(pane.diagram, still_unfolding(scene, pane), i, text).write_sheet(0, "    ");
    text += "  }\n";
  }
  return text + "}\n";
}

}  // namespace sdfuse::core::viz
