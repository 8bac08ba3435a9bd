#pragma once

#include "analysis/values/uniformity.h"
#include "passes/schedule/context.h"

// Maps that sdfuse vectorizes itself, under masks, instead of leaving them to the compiler. Such a map is a block with
// a width. Its values stay in registers across branches and loops, and it skips what no lane of a register needs.
namespace sdfuse::core::cpu {

/// Whether a node of the map's body can run under masks, and has no loop that is better off outside the lanes.
bool suits_masks(const Node& node, const Loop& map, const Uniformity& uniformity, const Place& inside);

/// Whether a compiler would do worse with some part of the map, unless a plan says otherwise.
bool takes_masks(const NodePtr& map, const Place& place, ScheduleContext& context);

/// For a map of unit step without collisions, all of whose nodes can run under masks.
NodePtr under_masks(const NodePtr& map);
/// Whether they can.
bool can_run_under_masks(const NodePtr& map);

}  // namespace sdfuse::core::cpu
