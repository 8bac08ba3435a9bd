#pragma once

#include "analysis/bounds/symbolic.h"
#include "passes/context.h"
#include "passes/loops/nest.h"

namespace sdfuse::core {

/// The maps that fusion may rearrange: they have unit steps, and their author has not scheduled them.
Nest nest_of_maps(const NodePtr& node, PassContext& context);
/// The same with ordered loops.
Nest nest_of_loops(const NodePtr& node, PassContext& context);
/// The maps, also those whose bounds depend on outer ones.
Nest nest_of_any_maps(const NodePtr& node, PassContext& context);

/// Whether it has a constant length too small to be parallelism worth keeping.
bool is_short(const Interval& interval);
/// Whether it may reach to "no limit".
bool may_be_endless(const Interval& interval);

}  // namespace sdfuse::core
