#pragma once

#include <cstdint>
#include <functional>

#include "analysis/values/uniformity.h"
#include "graph/names.h"
#include "passes/options.h"

namespace sdfuse::core {

// Running the iterations of a map side by side: `map i { for k { S } }` becomes `for k { map i { S } }`. Since they are
// independent, any interleaving is legal that keeps the order within each.

struct Lanes {
  std::int64_t width;        ///< The most iterations that the map has.
  Expr array_width;          ///< At least its iterations, and at most `width`.
  std::int64_t longest_run;  ///< The most operations in one loop over the lanes.
  FpMode mode;
  /// If given, the nodes that stay whole in one loop over the lanes, however long that gets.
  std::function<bool(const Node&, const Uniformity&)> keeps_whole;
  /// Likewise those that get a loop over the lanes for themselves.
  std::function<bool(const Node&, const Uniformity&)> keeps_apart;
};

/// Sinks a map of unit step below its inner loops, and cuts a long body into several loops over the lanes. Transients
/// that cross those gain a last dimension, and branches around them become masks. The loops over lanes that are worth
/// vectorizing are marked as blocks.
Body sunk(const NodePtr& map, const Lanes& lanes, NameSupply& names);

/// Whether the node would keep a loop over lanes from being vectorized.
bool needs_scalar_code(const Node& node, const Uniformity& uniformity, FpMode mode);

}  // namespace sdfuse::core
