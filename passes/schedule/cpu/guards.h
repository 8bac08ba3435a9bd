#pragma once

#include <functional>
#include <optional>

#include "passes/schedule/cpu/context.h"

namespace sdfuse::core::cpu {

/// Splits a map of unit step without inner loops into an interior, where each test on indices has its usual outcome and
/// is gone, and the rest, which keeps the original body. Subscripts that wrap around or are clamped count as such
/// tests. `schedule` is applied to both. Returns nothing if there is no such test.
std::optional<Body> split_guards(const NodePtr& map, const Place& place, NameSupply& names,
                                 const MapScheduler& schedule);

}  // namespace sdfuse::core::cpu
