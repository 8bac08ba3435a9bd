#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "analysis/analyses.h"
#include "analysis/bounds/signs.h"

namespace sdfuse::core {

// Bounds as expressions.

/// The index values of a loop with a unit step, from `low` up to but not including `high`.
struct Interval {
  Expr low;
  Expr high;
  bool operator==(const Interval&) const = default;
};

Interval interval_of(const Loop& loop);

/// The interval after `x -> sign * x + shift`.
Interval moved(const Interval& interval, int sign, const Expr& shift);

/// A constant that the distance between the loop's bounds never exceeds: the length of a strip or a tile.
std::optional<std::int64_t> most_span(const Loop& loop);
/// A constant that the loop's trip count never exceeds, as for `i in t:min(t + 16, N)`.
std::optional<std::int64_t> most_trips(const Loop& loop);
/// The same as an expression that `is_known`, or nothing.
using IsKnown = std::function<bool(const Expr&)>;
Expr most_trips_in(const Loop& loop, const IsKnown& is_known);
/// Whether the node surely executes at most `limit` statements.
bool runs_at_most(const Node& node, std::int64_t limit);

/// The greatest or least value of an expression in a loop that runs; nothing unless it is linear in the index, with a
/// slope that is a constant or whose sign is known.
Expr extreme_in(const Loop& loop, const Expr& expr, bool greatest, const Signs* signs = nullptr);

/// Takes indices and data out of an I64 expression, and leaves a bound on it.
class BoundSearch {
 public:
  /// Bounds a load or another part that is no arithmetic, or gives nothing. It may go on with the search.
  using BoundData = std::function<Expr(BoundSearch&, const Expr& part, bool upper)>;

  /// `loops` are those around the expression, outermost first.
  BoundSearch(std::span<const Loop* const> loops, IsKnown is_known, BoundData bound_data)
      : loops_(loops), is_known_(std::move(is_known)), bound_data_(std::move(bound_data)) {}

  /// Nothing if none is found.
  Expr bound(const Expr& expr, bool upper);

 private:
  Expr bound_sum(const Expr& sum, bool upper);
  Expr bound_atom(const Expr& atom, bool upper);

  std::span<const Loop* const> loops_;
  IsKnown is_known_;
  BoundData bound_data_;
  int depth_ = 0;
  int steps_ = 0;
};

/// The condition that one subscript of a memlet lies within its extent.
Expr in_extent(const Expr& memlet, std::size_t dim);

/// Drops the conjuncts that the facts imply; false if the condition cannot hold.
Expr simplify_condition(Solver& solver, const Facts& facts, const Expr& condition);
/// Drops the operands of a minimum or maximum that never decide it.
Expr simplify_extreme(Solver& solver, const Facts& facts, const Expr& bound);

/// `a % b` without the remainder, if the facts say how often it wraps.
Expr unwrapped(const Expr& expr, const Facts& facts, Solver& solver);

}  // namespace sdfuse::core
