#pragma once

#include "passes/schedule/context.h"

namespace sdfuse::core::cpu {

/// Schedules what one thread runs: orders each band of maps, and makes vector loops of one of them.
Body schedule_worker(const Body& body, const Place& place, ScheduleContext& context);

}  // namespace sdfuse::core::cpu
