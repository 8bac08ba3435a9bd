#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "passes/loops/band.h"
#include "passes/schedule/cuda/context.h"

namespace sdfuse::core::cuda {

/// The longest band of one level that starts at a map, with positive steps. Cheap scalar statements between two maps
/// move inward.
Band band_of(const NodePtr& map);
double estimated_points(const Context& context, const std::vector<Loop>& loops);
/// How many elements apart two successive iterations of `loop` access, if that is a constant.
std::optional<std::int64_t> stride_along(const Expr& memlet, const Loop& loop);
/// How much of the body's traffic to memory outside it would be contiguous with threads along `loop`.
double contiguity(const Context& context, const Loop& loop, const Body& body);
/// Moves the loop with the most contiguous accesses to the innermost place.
void order_for_coalescing(const Context& context, Band& band);

}  // namespace sdfuse::core::cuda
