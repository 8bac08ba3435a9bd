#pragma once

#include "passes/schedule/context.h"

namespace sdfuse::core::cpu {

/// Spells out each reduction with a Tasklet::tree_depth as plain loops that fold in the same order. Runs of an
/// outermost reduction stay a map, so that threads can share them.
Body lower_trees(const Body& body, ScheduleContext& context);

}  // namespace sdfuse::core::cpu
