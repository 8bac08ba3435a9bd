#pragma once

#include <optional>

#include "passes/loops/band.h"
#include "passes/schedule/cpu/band.h"

namespace sdfuse::core::cpu {

/// Unroll and jam. If all iterations of one of the band's loops update one row, such as the result of a transposed
/// product, several of them share each pass over it. Returns those groups, and a band for the iterations left over.
std::optional<std::pair<Band, Band>> jammed(const Band& band, const Place& place, ScheduleContext& context);

}  // namespace sdfuse::core::cpu
