#pragma once

#include <vector>

#include "viz/diagram.h"

namespace sdfuse::core::viz {

/// The row of each box, at least 2 beyond the rows of the boxes that lead to it, which leaves a row for labels.
/// Graphviz would set all independent steps side by side. Here a row that is full overflows into the next.
std::vector<int> assign_ranks(const Sheet& sheet, const std::vector<int>& widths);

}  // namespace sdfuse::core::viz
