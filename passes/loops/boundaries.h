#pragma once

#include <functional>
#include <optional>

#include "analysis/bounds/numeric.h"
#include "graph/names.h"
#include "passes/place.h"

namespace sdfuse::core {

/// Schedules a map that stands at a place.
using MapScheduler = std::function<Body(const NodePtr&, const Place&)>;

/// Splits a map of unit step without inner loops into an interior, where each test on indices has its usual outcome and
/// is gone, and the rest, which keeps the original body. Subscripts that wrap around or are clamped count as such
/// tests. One that changes its outcome more than `widest` iterations from both ends stays. `schedule` is applied to
/// both parts. Returns nothing if there is no such test.
std::optional<Body> split_guards(const NodePtr& map, std::int64_t widest, const Place& place, const Bounds& bounds,
                                 NameSupply& names, const MapScheduler& schedule);

/// Gives each innermost loop in a map a second body, for the iterations in which each test on indices other
/// than the map's has its usual outcome. There the tests are gone, and cut no vector loop in two. A body of more than
/// `largest` operations stays as it is.
Body with_steady_states(const Body& body, const Loop& map, std::int64_t largest, const Place& place, NameSupply& names);

}  // namespace sdfuse::core
