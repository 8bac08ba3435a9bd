#pragma once

#include <optional>

#include "passes/schedule/context.h"

namespace sdfuse::core::cpu {

/// A time loop that takes several steps on one tile of rows, while that is in cache, before it goes to the next. Each
/// map works a few rows behind the one before it, and stays a map.
struct TimeTiles {
  Expr pays;  ///< For which sizes.
  Body body;
  Sizes typical;  ///< Of its scalars.
};
/// Nothing unless the loop holds only maps, which exchange rows a bounded distance apart.
std::optional<TimeTiles> in_time_tiles(const NodePtr& node, const Place& place, ScheduleContext& context);

}  // namespace sdfuse::core::cpu
