#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "viz/assets.h"
#include "viz/scene.h"
#include "viz/strings.h"

namespace sdfuse::core::viz {
namespace {

constexpr int kMargin = 24;
constexpr int kHeadingHeight = 56;
constexpr int kLeastPaneWidth = 380;  // Room for the figures.
constexpr int kBaseline = 11;

std::string text_element(std::string_view kind, int x, int y, const std::string& text) {
  return fmt::format(R"(<text class="{}" x="{}" y="{}">{}</text>)", kind, x, y, xml_escaped(text));
}

std::string text_lines(const std::vector<std::string>& lines, std::string_view kind, int centre, int top) {
  std::string text;
  for (const std::string& line : lines) {
    text += text_element(kind, centre, top + kBaseline, line);
    top += kLineHeight;
  }
  return text;
}

// As outline() in page/geometry.js.
std::string outline(Shape shape, int width, int height) {
  const auto chamfered = [&](int dx, int dy) {
    return fmt::format("M{0} 0H{1}L{2} {3}V{4}L{1} {5}H{0}L0 {4}V{3}Z", dx, width - dx, width, dy, height - dy, height);
  };
  const auto rounded = [&](int r) {
    return fmt::format(
        "M{0} 0H{1}A{0} {0} 0 0 1 {2} {0}V{3}A{0} {0} 0 0 1 {1} {4}H{0}A{0} {0} 0 0 1 0 {3}V{0}A{0} {0} 0 0 1 {0} 0Z",
        r, width - r, width, height - r, height);
  };
  if (is_access(shape)) return rounded(std::min(12, height / 2));
  if (shape == Shape::Tasklet) return chamfered(6, 6);
  if (shape == Shape::Map) return chamfered(16, 10);
  return rounded(shape == Shape::Loop ? 10 : 2);
}

std::string arrowhead(const std::vector<Point>& curve) {
  const Point tip = curve.back();
  const auto distance = [&](const Point& point) {
    return std::sqrt(std::pow(tip.x - point.x, 2) + std::pow(tip.y - point.y, 2));
  };
  const auto back = std::find_if(curve.rbegin(), curve.rend(), [&](const Point& point) { return distance(point) > 4; });
  const double dx = back == curve.rend() ? 0 : (tip.x - back->x) / distance(*back);
  const double dy = back == curve.rend() ? 1 : (tip.y - back->y) / distance(*back);
  return fmt::format("M{} {}l{:.1f} {:.1f}l{:.1f} {:.1f}Z", tip.x, tip.y, -6 * dx - 3 * dy, -6 * dy + 3 * dx, 6 * dy,
                     -6 * dx);
}

std::string edge_element(const Edge& edge, const Route& route) {
  std::string path;
  for (const Point& point : route.curve) {
    path += fmt::format("{}{} {}", path.empty() ? "M" : &point == &route.curve[1] ? "C" : " ", point.x, point.y);
  }
  std::string text = fmt::format(R"(<g class="edge{}"><path class="line" d="{}"/><path class="head" d="{}"/>)",
                                 edge.containers.empty() ? " order" : "", path, arrowhead(route.curve));
  if (const auto& [x, y, width, height] = route.label; !edge.label.empty()) {
    text += fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" rx="3"/>)", x, y, width, height);
    text += text_lines(edge.label, "memlet", x + width / 2, y);
  }
  return text + "</g>\n";
}

std::string box_element(const Box& box, const Rect& rect, const std::string& inside) {
  const int centre = rect.width / 2;
  std::string text =
      fmt::format(R"svg(<g class="box {}{}" transform="translate({} {})"><title>{}</title>)svg", shape_name(box.shape),
                  box.kernels.empty() ? "" : " kernel", rect.x, rect.y, xml_escaped(box.text));
  text += fmt::format(R"(<path class="outline" d="{}"/>)", outline(box.shape, rect.width, rect.height));
  text += text_lines(box.label, "label", centre, kBoxPadding);
  if (!box.caption.empty()) {
    text += text_lines({box.caption}, "caption", centre, header_height(box) - kBoxPadding - kLineHeight);
  }
  return text + inside + "</g>\n";
}

struct LaidOutPane {
  const Diagram& diagram;
  Unfolding shown;
  std::vector<SheetLayout> layouts;

  std::string sheet_element(std::size_t number, int x, int y) const {
    const auto& [boxes, edges] = diagram[number];
    const SheetLayout& layout = layouts[number];
    std::string text = fmt::format("<g transform=\"translate({} {})\">\n", x, y);
    for (std::size_t i = 0; i < edges.size(); ++i) text += edge_element(edges[i], layout.routes[i]);
    for (std::size_t i = 0; i < boxes.size(); ++i) {
      const Box& box = boxes[i];
      const Rect& rect = layout.boxes[i];
      const bool is_open = box.sheet && shown[*box.sheet];
      text += box_element(
          box, rect,
          is_open ? sheet_element(*box.sheet, (rect.width - layouts[*box.sheet].width) / 2, header_height(box)) : "");
    }
    return text + "</g>";
  }

  void collect_shapes(std::set<Shape>& shapes) const {
    for (std::size_t sheet = 0; sheet < diagram.size(); ++sheet) {
      if (!shown[sheet]) continue;
      for (const Box& box : diagram[sheet].boxes) shapes.insert(box.shape);
    }
  }
};

// Scopes name themselves, so only access nodes need a key. Advances `x` past it.
std::string legend(const std::set<Shape>& shapes, int& x, int y) {
  constexpr auto kEntries = std::to_array<std::pair<Shape, std::string_view>>({{Shape::Argument, "argument"},
                                                                               {Shape::Transient, "transient array"},
                                                                               {Shape::Scalar, "scalar"},
                                                                               {Shape::Carried, "carried scalar"},
                                                                               {Shape::Mixed, "several kinds"}});
  std::string text;
  for (const auto& [shape, words] : kEntries) {
    if (!shapes.contains(shape)) continue;
    const Box box{.shape = shape, .label = {std::string(words)}, .text = std::string(words)};
    const Rect rect{x, y, 8 * static_cast<int>(words.size()) + 16, header_height(box)};
    text += box_element(box, rect, "");
    x += rect.width + kScopeMargin;
  }
  return text;
}

}  // namespace

std::string to_svg(const Scene& scene, const Graphviz& graphviz) {
  std::string body;
  std::set<Shape> shapes;
  int right = kMargin;
  int bottom = 0;
  for (const Pane& pane : scene.panes) {
    LaidOutPane drawn{pane.diagram, still_unfolding(scene, pane)};
    drawn.layouts = lay_out(pane.diagram, drawn.shown, graphviz);
    drawn.collect_shapes(shapes);
    const SheetLayout& root = drawn.layouts[0];
    const int width = std::max(kLeastPaneWidth, root.width);
    body += text_element("heading", right + width / 2, kMargin + kBaseline, pane.title);
    body += text_element("figures", right + width / 2, kMargin + 2 * kLineHeight, figures_text(pane)) + "\n";
    body += drawn.sheet_element(0, right + (width - root.width) / 2, kMargin + kHeadingHeight);
    right += width + 2 * kMargin;
    bottom = std::max(bottom, root.height + kHeadingHeight + 2 * kMargin);
  }
  int legend_end = kMargin;
  body += legend(shapes, legend_end, bottom);
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" class="sdfuse" role="img" width="{0}" height="{1}" viewBox="0 0 {0} {1}">
<title>{2}</title>
<style>
{3}</style>
<rect class="ground" width="{0}" height="{1}"/>
{4}</svg>
)",
      std::max(right - kMargin, legend_end), bottom + 2 * kMargin,
      xml_escaped(printable(scene.program + ", " + scene.setting)), picture_styles(), body);
}

}  // namespace sdfuse::core::viz
