#pragma once

#include "passes/schedule/context.h"

// Reductions in the fixed tree order.
namespace sdfuse::core::cuda {

/// Whether the map is the outermost that some tree spans.
bool starts_tree(const Node& map);

/// The nest as one map with step 1, if all the trees that span this map span just the nest; else null.
NodePtr as_flat_tree(ScheduleContext& context, const NodePtr& map);

/// The map as an ordered loop that folds its trees as their values arrive, keeping one run for each level.
Body as_serial_trees(ScheduleContext& context, const NodePtr& map);

}  // namespace sdfuse::core::cuda
