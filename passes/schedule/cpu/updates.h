#pragma once

#include <optional>
#include <vector>

#include "analysis/updates.h"
#include "passes/schedule/context.h"

// Updates that different iterations of a map make to one element.
namespace sdfuse::core::cpu {

/// Whether two iterations of the map may update one element.
bool is_contended(const NodePtr& map, const Place& place, ScheduleContext& context);

/// The reductions that account for all contention in the map. Fails if a contended element may also be accessed in
/// another way, or if the floating-point mode forbids regrouping.
std::optional<std::vector<Reduction>> find_reductions(const NodePtr& map, const Place& place, ScheduleContext& context);

}  // namespace sdfuse::core::cpu
