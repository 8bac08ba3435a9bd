#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graph/names.h"

namespace sdfuse::core {

// Cutting the iterations of a loop into pieces.

/// The same iterations, counted in steps of one.
Loop with_unit_step(Loop loop);

/// Narrows an ascending loop to one strip of `length` iterations, and returns the header of the loop over the strips'
/// first indices.
Loop strip_mine(Loop& loop, std::int64_t length, NameSupply& names, const std::string& suffix = "_strip");
/// Narrows a loop to its strip with this number, counted from 0. `most`, if given, is a constant that `length` never
/// exceeds. It shows in the bound, for most_trips().
void narrow_to_strip(Loop& loop, const Expr& number, const Expr& length, std::int64_t most = 0);

/// A loop of unit step that divides its index by something unknown but fixed, cut into the runs of one quotient. The
/// runs have no such division, and `schedule` is applied to their loop. Nothing if there is no such division.
std::optional<Body> in_runs_of_one_quotient(const NodePtr& node, NameSupply& names,
                                            const std::function<Body(const NodePtr&)>& schedule);

/// `ceil(a / b)` for a divisor that is not negative.
Expr ceil_ratio(const Expr& a, const Expr& b);
/// Where the share with this number starts, if `total` items are cut into `shares` that differ by at most one.
Expr start_of_share(const Expr& number, const Expr& total, const Expr& shares);

/// The iterations of some loops, cut into boxes.
struct Chunks {
  std::vector<Loop> outer;  ///< Over the boxes.
  std::vector<Loop> inner;  ///< The original loops, within one box.
  Expr number;              ///< Of the current box.
  Expr count;               ///< Of all boxes: 0 if there is no iteration.
};

/// Makes at most `capacity` boxes, cutting the outer loops first, and the last into pieces of about `grain` or more.
/// Pieces of at least `alignment` iterations are multiples of it.
Chunks cut_into_chunks(const std::vector<Loop>& loops, const Expr& capacity, std::int64_t grain, std::int64_t alignment,
                       NameSupply& names);

}  // namespace sdfuse::core
