#pragma once

#include <vector>

#include "viz/diagram.h"
#include "viz/movement.h"

namespace sdfuse::core::viz {

/// One member of a sequence: a leaf, a scope or a group.
struct Step {
  Box box;
  Movement movement;
};

/// Joins the steps through access nodes, one for each value of a container, and orders those that no value joins.
/// Where that would be a thicket, containers share access nodes, and edges that a longer path implies are left out.
Sheet connect(std::vector<Step> steps);

}  // namespace sdfuse::core::viz
