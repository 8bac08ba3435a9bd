#pragma once

#include <optional>

#include "passes/schedule/context.h"

namespace sdfuse::core::cuda {

/// For columns whose levels are contiguous, or that are too few to keep the memory busy: a block takes some columns,
/// all its threads move tiles of them through shared memory, and one thread for each column runs the sweep there.
/// `columns` has a serial body. The result is laid out on its block, and is absent where this does not pay.
std::optional<Band> with_sweeps_in_tiles(ScheduleContext& context, const Band& columns);

}  // namespace sdfuse::core::cuda
