#pragma once

#include <cstdint>

#include "passes/schedule/context.h"

// The private arrays that are too large for the stack, of which each thread has a slice in the workspace.
namespace sdfuse::core::cpu {

/// Makes the slices of one constant shape that a body declares the rows of one array. They then share an address
/// register, as they would on the stack.
Body with_pooled_slices(const Body& body, NameSupply& names);

/// Runs a grid map in batches that have no more iterations than the budget has slices. Unless these are large, one
/// batch takes all.
NodePtr in_affordable_batches(const NodePtr& kernel, ScheduleContext& context);

}  // namespace sdfuse::core::cpu
