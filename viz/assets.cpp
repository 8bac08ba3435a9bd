#include "viz/assets.h"

#include <array>

namespace sdfuse::core::viz {
namespace {

// The last one starts the page.
constexpr auto kModules = std::to_array<std::string_view>({
#include "viz/page/dom.js.inc"
    ,
#include "viz/page/geometry.js.inc"
    ,
#include "viz/page/model.js.inc"
    ,
#include "viz/page/drawing.js.inc"
    ,
#include "viz/page/camera.js.inc"
    ,
#include "viz/page/pane.js.inc"
    ,
#include "viz/page/links.js.inc"
    ,
#include "viz/page/panel.js.inc"
    ,
#include "viz/page/main.js.inc"
    ,
});

}  // namespace

std::string_view picture_styles() {
  return
#include "viz/page/picture.css.inc"
      ;
}

std::string page_styles() {
  return std::string(picture_styles()) +
#include "viz/page/dark.css.inc"
#include "viz/page/page.css.inc"
      ;
}

// A module inside a page cannot import another, so they share one scope and their imports go.
std::string page_script() {
  std::string script;
  for (std::string_view module : kModules) {
    while (module.starts_with("import ")) module.remove_prefix(module.find(";\n") + 2);
    script += module;
  }
  return script;
}

std::string_view page_markup() {
  return
#include "viz/page/page.html.inc"
      ;
}

}  // namespace sdfuse::core::viz
