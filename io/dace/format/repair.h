#pragma once

#include "io/dace/format/sdfg.h"

namespace sdfuse::core::dace {

/// Adds what DaCe's frontend and simplification are known to leave out: memory for a view that nothing binds, and the
/// edges that keep the readers of an array ahead of the node that overwrites it.
void repair(Graph& graph);

}  // namespace sdfuse::core::dace
