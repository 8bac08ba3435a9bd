#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "graph/names.h"

namespace sdfuse::core {

/// Perfectly nested maps whose bounds do not depend on each other, so that they may run in any order.
struct Band {
  Origin origin;
  std::vector<Loop> loops;  ///< Outermost first, with empty bodies.
  Body body;

  /// The longest band of one Mapping::Level that starts at a map, as far as `admits` takes the inner ones.
  static Band of(const NodePtr& map, const std::function<bool(const Loop&)>& admits = {});

  /// The loops from `first` on, around the body. Without any it is just the body.
  Body nest(std::size_t first = 0) const;
  /// The same where there is a loop.
  NodePtr node(std::size_t first = 0) const { return nest(first).nodes.front(); }

  /// Moves one loop to another position.
  void move(std::size_t from, std::size_t to = 0);
  void make_unit_step(std::size_t position);
  /// Makes the loops from `depth` on a part of the body.
  void cut_at(std::size_t depth);
  /// Repeats the statements before the body's last node, a loop, in each of its iterations. False, with nothing
  /// changed, unless they only prepare scalars that it reads.
  bool sink_prologue();
};

/// A copy with new names for its indices and transients.
Band with_fresh_names(const Band& band, NameSupply& names);

/// How many iterations of a loop precede the current one.
Expr position_in(const Loop& loop);
/// The number of iterations, which is 0 if any loop is empty.
Expr point_count(const std::vector<Loop>& loops);
/// The index values of the iteration that has `position` before it, the last loop being the fastest.
std::vector<Expr> indices_at(const std::vector<Loop>& loops, const Expr& position);

/// The same iterations as one loop.
Band flattened(const Band& band, NameSupply& names);
/// The iterations that fall to one of `workers` when they are dealt out in turn, as ordered loops.
Body dealt(const Band& band, const Expr& worker, const Expr& workers, NameSupply& names);

}  // namespace sdfuse::core
