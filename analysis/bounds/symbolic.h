#pragma once

#include <cstdint>
#include <optional>
#include "analysis/analyses.h"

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
/// Whether the node surely executes at most `limit` statements.
bool runs_at_most(const Node& node, std::int64_t limit);

/// The condition that one subscript of a memlet lies within its extent.
Expr in_extent(const Expr& memlet, std::size_t dim);

/// Drops the conjuncts that the facts imply; false if the condition cannot hold.
Expr simplify_condition(Solver& solver, const Facts& facts, const Expr& condition);
/// Drops the operands of a minimum or maximum that never decide it.
Expr simplify_extreme(Solver& solver, const Facts& facts, const Expr& bound);

}  // namespace sdfuse::core
