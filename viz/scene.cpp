#include "viz/scene.h"

#include <fmt/core.h>

#include <limits>

#include "viz/strings.h"

namespace sdfuse::core::viz {

Unfolding still_unfolding(const Scene& scene, const Pane& pane) {
  constexpr std::size_t kMostBoxes = 32;
  return unfold_within(pane.diagram, scene.unfold ? std::numeric_limits<std::size_t>::max() : kMostBoxes);
}

std::string figures_text(const Pane& pane) {
  return fmt::format("{} · {} temporary · {} traffic", counted(static_cast<std::size_t>(pane.launch_sites), "kernel"),
                     bytes_text(pane.temporary_bytes), bytes_text(pane.traffic_bytes));
}

}  // namespace sdfuse::core::viz
