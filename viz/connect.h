#pragma once

#include <vector>

#include "analysis/dataflow/dataflow.h"
#include "analysis/dataflow/memlets.h"
#include "viz/diagram.h"

namespace sdfuse::core::viz {

/// One member of a sequence: a leaf, a scope or a group.
struct Member {
  Box box;
  Movement movement;
  std::vector<Dataflow::Edge> follows;  ///< The edges into it. They come from earlier steps, by number.
};

/// Joins the steps through access nodes, one for each value of a container, and orders those that no value joins.
/// Where that would be a thicket, containers share access nodes, and edges that a longer path implies are left out.
Sheet connect(std::vector<Member> steps);

}  // namespace sdfuse::core::viz
