#pragma once

#include "passes/loops/boundaries.h"
#include "passes/schedule/context.h"

namespace sdfuse::core::cpu {

/// Makes vector loops of a map without inner loops: splits off its boundaries, and gives reductions an accumulator per
/// lane. A map whose iterations may update the same element of an array stays sequential.
Body vectorized(const NodePtr& map, const Place& place, ScheduleContext& context);

/// Replaces each block map in a body that stands at `place`.
Body map_vector_loops(const Body& body, const Place& place, const MapScheduler& schedule);

}  // namespace sdfuse::core::cpu
