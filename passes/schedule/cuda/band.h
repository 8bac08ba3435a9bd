#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "passes/loops/band.h"
#include "passes/schedule/context.h"

namespace sdfuse::core::cuda {

/// The longest band of one level that starts at a map, with positive steps. Cheap scalar statements between two maps
/// move inward.
Band band_of(const NodePtr& map);
/// A copy in which no two places hold the same node, as they may after unrolling. A node's address then names its
/// place.
Body with_distinct_nodes(const Body& body);

/// Where the hints do not give the number of iterations, it is taken to fill the device.
double likely_points(const ScheduleContext& context, const std::vector<Loop>& loops);
/// The same for a choice that must not count on many. An outermost loop between bounds that data give, such as that
/// over the blocks of a mesh, may well have one iteration.
double fewest_likely_points(const ScheduleContext& context, const std::vector<Loop>& loops);
/// A size that the loop's iterations are unlikely to exceed: an extent that its index runs along. Or nothing.
Expr likely_count(const ScheduleContext& context, const Loop& loop);
/// How much of the body's traffic to memory outside it would be contiguous with threads along `loop`.
double contiguity(const ScheduleContext& context, const Loop& loop, const Body& body);
/// How many iterations before its first the loop would have to start, for most accesses to start where a sector does.
Expr lead_to_alignment(const Loop& loop, const Body& body);
/// Moves the loop with the most contiguous accesses to the innermost place.
void order_for_coalescing(const ScheduleContext& context, Band& band);

}  // namespace sdfuse::core::cuda
