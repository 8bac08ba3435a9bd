#pragma once

#include <cstdint>

#include "passes/loops/band.h"
#include "passes/schedule/cpu/band.h"

// Running the iterations of a map side by side: `map i { for k { S } }` becomes `for k { map i { S } }`. Since they are
// independent, any interleaving is legal that keeps the order within each.
namespace sdfuse::core::cpu {

constexpr std::int64_t kMostLanes = 1024;
constexpr std::int64_t kStridedLanes = 16;  ///< Where the lanes lie far apart in memory.

/// How many iterations of the band's last map should run side by side; 0 if its inner loops make better vector loops,
/// or it is one.
std::int64_t lane_count(const Band& band, const Place& outside, FpMode mode);

/// Sinks a map of unit step and at most `width` iterations below its inner loops, and cuts a long body into several
/// loops over the lanes. Transients that cross those gain a last dimension, and branches around them become masks.
/// The loops over lanes that are worth vectorizing are marked as blocks. If the private arrays turn out large, the
/// iterations run in smaller groups.
Body sunk(const NodePtr& map, std::int64_t width, ScheduleContext& context);

}  // namespace sdfuse::core::cpu
