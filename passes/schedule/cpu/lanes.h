#pragma once

#include <cstdint>

#include "passes/loops/band.h"
#include "passes/schedule/cpu/band.h"

// When the iterations of a map should run side by side, and how many.
namespace sdfuse::core::cpu {

/// How many iterations of the band's last map should run side by side; 0 if its inner loops make better vector loops,
/// or it is one.
std::int64_t lane_count(const Band& band, const Place& outside, ScheduleContext& context);

/// Sinks a map of unit step and at most `width` iterations. If its private arrays turn out large, the iterations run in
/// smaller groups.
Body in_affordable_lanes(const NodePtr& map, std::int64_t width, const Place& place, ScheduleContext& context);

}  // namespace sdfuse::core::cpu
