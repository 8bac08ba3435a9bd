#pragma once

#include <string>
#include <vector>

#include "analysis/analyses.h"
#include "analysis/estimate/estimate.h"

namespace sdfuse::core {

/// The surroundings of a body.
struct Place {
  Estimate estimate;
  Facts facts;
  std::vector<std::string> indices;  ///< Of the loops around it.
  int maps = 0;                      ///< How many of them are maps.
  double width = 1;                  ///< The likely iterations of those maps.
  double repeats = 1;                ///< The likely iterations of all those loops.
  bool is_nested = false;            ///< Whether it is inside any loop.
  /// Inside a grid map: its accesses to the storage that its workers share.
  const Effects* shared = nullptr;

  /// The place of one of the bodies of a node that stands here.
  Place inside(const Node& node, const Body& body) const;
  /// The place within the first `depth` of some nested headers.
  Place inside(const std::vector<Loop>& loops, std::size_t depth) const;
  /// The same place, with likely values for new scalars.
  Place with(const Sizes& values) const;
};

}  // namespace sdfuse::core
