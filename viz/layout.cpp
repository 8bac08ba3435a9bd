#include "viz/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <locale>
#include <map>
#include <sstream>

#include "viz/ranks.h"
#include "viz/strings.h"

namespace sdfuse::core::viz {
namespace {

constexpr double kPixelsPerInch = 72;
constexpr double kColumnWidth = 7.25;  // Of common monospaced fonts at 12 pixels.
constexpr double kSmallColumnWidth = 6.65;

constexpr std::string_view kSettings =
    R"(graph [nodesep=0.17, ranksep=0.16]; node [shape=box, fixedsize=true, label=""]; edge [arrowhead=none];)";

int text_width(const std::vector<std::string>& lines, double column_width) {
  std::size_t widest = 0;
  for (const std::string& line : lines) widest = std::max(widest, columns(line));
  return static_cast<int>(std::ceil(static_cast<double>(widest) * column_width));
}

Rect size_of(const Box& box, const SheetLayout* inside) {
  const int text = std::max(text_width(box.label, kColumnWidth), text_width({box.caption}, kSmallColumnWidth));
  const int padding = box.sheet ? 52 : 22;  // A scope leaves room for the sign that folds it.
  if (inside == nullptr) return {.width = text + padding, .height = header_height(box)};
  return {.width = std::max(text + padding, inside->width + 2 * kScopeMargin),
          .height = header_height(box) + inside->height + kScopeMargin};
}

std::string node_line(char prefix, std::size_t number, const Rect& size) {
  return fmt::format("{}{} [width={:.3f}, height={:.3f}];\n", prefix, number, size.width / kPixelsPerInch,
                     size.height / kPixelsPerInch);
}

// Box n is the node `b<n>`. The label of edge n is a node `l<n>` that the edge runs through.
std::string graph_of(const Sheet& sheet, const std::vector<Rect>& sizes) {
  std::string text = fmt::format("digraph {{\n{}\n", kSettings);
  // Many unconnected parts are tiled. Two, such as the arms of a branch, stand side by side in their order.
  if (sheet.boxes.size() > 2) text += "graph [pack=10, packmode=\"node\"];\n";
  for (std::size_t i = 0; i < sizes.size(); ++i) text += node_line('b', i, sizes[i]);
  std::vector<int> widths(sizes.size());
  std::ranges::transform(sizes, widths.begin(), &Rect::width);
  const std::vector<int> ranks = assign_ranks(sheet, widths);
  for (std::size_t i = 0; i < sheet.edges.size(); ++i) {
    const Edge& edge = sheet.edges[i];
    const int length = ranks[edge.to] - ranks[edge.from];
    if (edge.label.empty()) {
      text += fmt::format("b{} -> b{} [minlen={}, weight={}];\n", edge.from, edge.to, length,
                          edge.containers.empty() ? 1 : 3);
      continue;
    }
    text += node_line('l', i,
                      {.width = text_width(edge.label, kSmallColumnWidth) + 4,
                       .height = kLineHeight * static_cast<int>(edge.label.size())});
    // Only reads are long, so the label is always next to the step whose subset it gives.
    text += fmt::format("b{} -> l{} [headport=n, minlen={}, weight=3];\nl{} -> b{} [tailport=s, weight=4];\n",
                        edge.from, i, length - 1, i, edge.to);
  }
  return text + "}\n";
}

/// One graph of Graphviz's answer.
struct Placement {
  int width = 0;
  int height = 0;
  std::map<std::string, Rect> nodes;
  std::map<std::pair<std::string, std::string>, std::vector<Point>> curves;
};

int read_length(std::istream& words) {
  double inches = 0;
  words >> inches;
  return static_cast<int>(std::lround(inches * kPixelsPerInch));
}

Point read_point(std::istream& words, const Placement& graph) {
  const int x = read_length(words);
  return {x, graph.height - read_length(words)};
}

void read_line(std::istream& words, std::vector<Placement>& graphs) {
  std::string keyword;
  std::string name;
  words >> keyword;
  if (keyword == "graph") {
    words >> name;  // The scale.
    graphs.push_back({.width = read_length(words), .height = read_length(words)});
  } else if (keyword == "node" && !graphs.empty()) {
    words >> name;
    const Point centre = read_point(words, graphs.back());
    const int width = read_length(words);
    const int height = read_length(words);
    graphs.back().nodes[name] = {centre.x - width / 2, centre.y - height / 2, width, height};
  } else if (keyword == "edge" && !graphs.empty()) {
    std::string head;
    int count = 0;
    words >> name >> head >> count;
    std::vector<Point>& curve = graphs.back().curves[{name, head}];
    for (int i = 0; i < count && words; ++i) curve.push_back(read_point(words, graphs.back()));
  }
}

std::vector<Placement> read_placements(const std::string& plain) {
  std::vector<Placement> graphs;
  std::istringstream lines(plain);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    words.imbue(std::locale::classic());
    read_line(words, graphs);
  }
  return graphs;
}

const Rect& rect_of(const Placement& graph, const std::string& node) {
  const auto found = graph.nodes.find(node);
  if (found == graph.nodes.end()) throw Error("Graphviz left a node out of its layout");
  return found->second;
}

// Graphviz now and then fails to route an edge. A straight one serves.
std::vector<Point> curve_of(const Placement& graph, const std::string& tail, const std::string& head) {
  const auto found = graph.curves.find({tail, head});
  if (found != graph.curves.end() && found->second.size() >= 4 && found->second.size() % 3 == 1) return found->second;
  const Rect& from = rect_of(graph, tail);
  const Rect& to = rect_of(graph, head);
  const Point start{from.x + from.width / 2, from.y + from.height};
  const Point end{to.x + to.width / 2, to.y};
  return {start, start, end, end};
}

SheetLayout layout_of(const Sheet& sheet, const Placement& graph) {
  const auto box = [](std::size_t number) { return fmt::format("b{}", number); };
  SheetLayout layout{graph.width, graph.height};
  for (std::size_t i = 0; i < sheet.boxes.size(); ++i) layout.boxes.push_back(rect_of(graph, box(i)));
  for (const Edge& edge : sheet.edges) {
    if (edge.label.empty()) {
      layout.routes.push_back({curve_of(graph, box(edge.from), box(edge.to))});
      continue;
    }
    const std::string label = fmt::format("l{}", layout.routes.size());
    std::vector<Point> curve = curve_of(graph, box(edge.from), label);
    const std::vector<Point> rest = curve_of(graph, label, box(edge.to));
    curve.insert(curve.end(), {curve.back(), rest.front()});
    curve.insert(curve.end(), rest.begin(), rest.end());
    layout.routes.push_back({std::move(curve), rect_of(graph, label)});
  }
  return layout;
}

// One run of Graphviz, which sees sheets of equal geometry once.
void lay_out_sheets(const Diagram& diagram, const std::vector<std::size_t>& sheets, const Unfolding& open,
                    const Graphviz& graphviz, std::vector<SheetLayout>& layouts) {
  std::map<std::string, std::size_t> numbers;
  std::vector<std::size_t> graph_numbers;
  std::string request;
  for (const std::size_t sheet : sheets) {
    std::vector<Rect> sizes;
    for (const Box& box : diagram[sheet].boxes) {
      sizes.push_back(size_of(box, box.sheet && open[*box.sheet] ? &layouts[*box.sheet] : nullptr));
    }
    const auto [entry, is_new] = numbers.try_emplace(graph_of(diagram[sheet], sizes), numbers.size());
    if (is_new) request += entry->first;
    graph_numbers.push_back(entry->second);
  }
  const std::vector<Placement> graphs = read_placements(graphviz(request));
  if (graphs.size() != numbers.size()) {
    throw Error(fmt::format("Graphviz laid out {} of {}", graphs.size(), counted(numbers.size(), "graph")));
  }
  for (std::size_t i = 0; i < sheets.size(); ++i) {
    layouts[sheets[i]] = layout_of(diagram[sheets[i]], graphs[graph_numbers[i]]);
  }
}

}  // namespace

int header_height(const Box& box) {
  return kLineHeight * static_cast<int>(box.label.size() + (box.caption.empty() ? 0 : 1)) + 2 * kBoxPadding;
}

std::vector<SheetLayout> lay_out(const Diagram& diagram, const Unfolding& shown, const Graphviz& graphviz) {
  // A sheet's round comes after those of the sheets inside it.
  std::vector<std::size_t> round(diagram.size());
  std::map<std::size_t, std::vector<std::size_t>> rounds;
  for (std::size_t sheet = diagram.size(); sheet-- > 0;) {
    if (!shown[sheet]) continue;
    for (const Box& box : diagram[sheet].boxes) {
      if (box.sheet && shown[*box.sheet]) round[sheet] = std::max(round[sheet], round[*box.sheet] + 1);
    }
    rounds[round[sheet]].push_back(sheet);
  }
  std::vector<SheetLayout> layouts(diagram.size());
  for (const auto& [number, sheets] : rounds) lay_out_sheets(diagram, sheets, shown, graphviz, layouts);
  return layouts;
}

std::vector<SheetLayout> lay_out_folded(const Diagram& diagram, const Graphviz& graphviz) {
  std::vector<std::size_t> sheets(diagram.size());
  for (std::size_t i = 0; i < sheets.size(); ++i) sheets[i] = i;
  std::vector<SheetLayout> layouts(diagram.size());
  lay_out_sheets(diagram, sheets, Unfolding(diagram.size()), graphviz, layouts);
  return layouts;
}

}  // namespace sdfuse::core::viz
