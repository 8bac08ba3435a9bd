#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "passes/schedule/cuda/context.h"
#include "passes/schedule/cuda/footprint.h"

namespace sdfuse::core::cuda {

/// Perfectly nested maps whose bounds do not depend on each other, so they may be taken in any order.
struct Band {
  Origin origin;
  std::vector<Loop> loops;  ///< Outermost first, with empty bodies.
  Body body;
};

/// The longest band of one level that starts at a map, with positive steps. Cheap scalar statements between two maps
/// move inward.
Band band_of(const NodePtr& map);
/// The band of a body that `nest_of` made from `depth` loops.
Band as_band(const Origin& origin, Body nest, std::size_t depth);
/// The band as nested loops; just its body if it has none.
Body nest_of(const Band& band);

Loop range(const std::string& index, const Expr& begin, const Expr& end, std::int64_t step = 1);
/// The indices from 0 to `count`.
Loop range(const std::string& index, const Expr& count);
/// A body that is `loop` around `body`.
Body around(const Origin& origin, Loop loop, Body body);
/// Runs `body` with `index` standing for `value`: a loop of one iteration.
Body bound(const Origin& origin, const std::string& index, const Expr& value, Body body);
NodePtr assignment(const Origin& origin, const Expr& target, const Expr& value);

Expr index_of(const Loop& loop);
/// How many iterations precede the current one.
Expr position_in(const Loop& loop);
/// The number of iterations, which is 0 if any loop is empty.
Expr point_count(const std::vector<Loop>& loops);
double estimated_points(const Context& context, const std::vector<Loop>& loops);
/// `ceil(a / b)` for a divisor that is not negative.
Expr ceil_ratio(const Expr& a, const Expr& b);

/// The index values of the iteration that has `position` before it, the last loop being the fastest.
std::vector<Expr> indices_at(const std::vector<Loop>& loops, const Expr& position);
/// The same iterations as one loop.
Band flattened(Context& context, const Band& band);
/// The iterations that fall to one of `workers` when they are dealt out in turn, as ordered loops.
Body dealt(Context& context, const Band& band, const Expr& worker, const Expr& workers);
/// Cuts a loop into pieces of `size` iterations: returns the loop over the pieces, and narrows `loop` to one.
Loop strip_mine(Context& context, Loop& loop, std::int64_t size, const std::string& suffix);

/// How many elements apart two successive iterations of `loop` access, if that is a constant.
std::optional<std::int64_t> stride_along(const Expr& memlet, const Loop& loop);
/// How much of the body's traffic to memory outside it would be contiguous with threads along `loop`.
double contiguity(const Context& context, const Loop& loop, const Body& body);
/// Moves the loop with the most contiguous accesses to the innermost place.
void order_for_coalescing(const Context& context, Band& band);

/// For one thread: maps become ordered loops, and updates plain assignments unless their container is in `atomic`.
Body serialized(const Body& body, const std::set<std::string>& atomic = {});

}  // namespace sdfuse::core::cuda
