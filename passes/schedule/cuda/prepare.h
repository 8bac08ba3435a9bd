#pragma once

#include "passes/schedule/context.h"

namespace sdfuse::core::cuda {

/// Forgets what an earlier schedule has added, except the mappings, and turns into loops what the device has no
/// parallel form for: matrix products that cuBLAS cannot take, and trees other than over a whole outermost nest.
/// Each tree that is left spans one outermost map with step 1.
Body prepare(ScheduleContext& context, const Body& body);

}  // namespace sdfuse::core::cuda
