#pragma once

#include <vector>

#include "passes/loops/band.h"
#include "passes/schedule/context.h"

namespace sdfuse::core::cpu {

/// How far the array accesses in `body`, which stands at `place`, jump when `loop` advances: the sum of the logarithms
/// of their strides. It is 0 if all are contiguous or stand still. Arrays that `body` declares do not count.
double scatter_of(const Loop& loop, const Body& body, const Place& place);
/// The same without gathers, whose neighbours share their cache lines.
double regular_scatter_of(const Loop& loop, const Body& body, const Place& place);

/// Sorts the loops so that those with the longest jumps are outermost, and unit stride is innermost.
void order_by_stride(Band& band, const Place& place);

/// The maps that the stores mention, in that order, around the others, which run over the terms of sums.
Band around_terms(const NodePtr& map, const Place& place);

/// If some access is contiguous along another loop than the innermost, tiles both, so that each cache line is used up
/// while it is near. The band then ends with the loops over tiles.
bool tile_transposed(Band& band, const Place& place, ScheduleContext& context);

}  // namespace sdfuse::core::cpu
