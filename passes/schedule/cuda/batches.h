#pragma once

#include "passes/schedule/context.h"

namespace sdfuse::core::cuda {

/// Whether the compiler would leave the loads of one iteration behind the one before. It moves none over a store to the
/// same array, nor over a branch, which divisions and math functions hide.
bool holds_loads_back(const Body& body);

/// Keeps enough loads in flight where the threads of a kernel go through loops. `grid` is laid out on its block.
///
///   for k in 0:K { S(a[k]) }  ->  for first in 0:K:4 { for u in 0:4 { ahead[u] = a[first + u] }
///                                                      for u in 0:4 { S(ahead[u]) } }
Body with_loads_in_batches(ScheduleContext& context, const Band& grid);

}  // namespace sdfuse::core::cuda
