#pragma once

#include <optional>

#include "passes/schedule/context.h"

namespace sdfuse::core::cuda {

/// For an outermost nest that would leave the device idle while its inner maps could fill it: a nest for each of those
/// maps, in which they join the outer ones, and one for each run of statements between them. What passes from one
/// nest to another gets dimensions for the outer maps. Absent where the launches would cost more than the idle time.
///
///   map b { tmp t: f64[N]; map i in 0:n(b) { t[i] = ... }; map j in 0:N { ... t[j] } }
///   ->  tmp t: f64[B, N]; map b, i in 0:N { if i < n(b) { t[b, i] = ... } }; map b, j in 0:N { ... t[b, j] }
std::optional<Body> spread_over_device(ScheduleContext& context, const Band& original);

}  // namespace sdfuse::core::cuda
