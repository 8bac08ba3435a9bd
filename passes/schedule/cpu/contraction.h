#pragma once

#include <optional>

#include "passes/schedule/context.h"

namespace sdfuse::core::cpu {

/// For two maps around a loop whose operand all rows share, as in a matrix product: a map over bands of rows, each of
/// which goes through that operand in blocks that stay in a core's cache. Each element's terms keep their order.
std::optional<Band> in_cache_blocks(const NodePtr& map, const Place& place, ScheduleContext& context);

}  // namespace sdfuse::core::cpu
