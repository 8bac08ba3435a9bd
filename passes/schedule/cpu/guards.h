#pragma once

#include <functional>
#include <optional>

#include "analysis/bounds/numeric.h"
#include "graph/names.h"
#include "passes/place.h"
#include "passes/schedule/context.h"

namespace sdfuse::core::cpu {

/// In operations. A second copy of a larger body would cost too much compile time.
constexpr std::int64_t kLargestSplitBody = 1500;

/// Schedules a map that stands at a place.
using MapScheduler = std::function<Body(const NodePtr&, const Place&)>;

/// Splits a map of unit step without inner loops into an interior, where each test on indices has its usual outcome and
/// is gone, and the rest, which keeps the original body. Subscripts that wrap around or are clamped count as such
/// tests. `schedule` is applied to both. Returns nothing if there is no such test.
std::optional<Body> split_guards(const NodePtr& map, const Place& place, const Bounds& bounds, NameSupply& names,
                                 const MapScheduler& schedule);

/// Gives each innermost loop in a map a second body, for the iterations in which each test on indices other
/// than the map's has its usual outcome. There the tests are gone, and cut no vector loop in two.
Body with_steady_states(const Body& body, const Loop& map, const Place& place, NameSupply& names);

}  // namespace sdfuse::core::cpu
