#pragma once

#include <functional>
#include <string>
#include <vector>

#include "viz/diagram.h"

// Where everything goes, in pixels, with y pointing down. Graphviz lays out each sheet by itself and sees only sizes,
// so the time is linear in the program and no text of a user reaches it.
namespace sdfuse::core::viz {

// These match page/picture.css and page/geometry.js.
inline constexpr int kLineHeight = 15;
inline constexpr int kBoxPadding = 5;    ///< Above and below a label.
inline constexpr int kScopeMargin = 12;  ///< Beside and below the sheet of an open scope.

struct Point {
  int x = 0;
  int y = 0;
};

struct Rect {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
};

struct Route {
  std::vector<Point> curve;  ///< A start, then three points for each cubic segment.
  Rect label;
};

struct SheetLayout {
  int width = 0;
  int height = 0;
  std::vector<Rect> boxes;
  std::vector<Route> routes;
};

/// Turns a sequence of DOT graphs into what `dot -Tplain` prints for them.
using Graphviz = std::function<std::string(const std::string&)>;

/// The height of a box without its sheet.
int header_height(const Box& box);

/// Lays out the sheets that show, each scope at the size that it then has.
std::vector<SheetLayout> lay_out(const Diagram& diagram, const Unfolding& shown, const Graphviz& graphviz);

/// Lays out every sheet with its scopes folded. The page makes room as they open.
std::vector<SheetLayout> lay_out_folded(const Diagram& diagram, const Graphviz& graphviz);

}  // namespace sdfuse::core::viz
