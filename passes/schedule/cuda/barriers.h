#pragma once

#include "analysis/solver/solver.h"
#include "graph/node.h"

namespace sdfuse::core::cuda {

/// Puts a barrier wherever one thread of a team could otherwise touch what another has written, or overwrite what
/// another still reads. `body` is what all threads of the team run, so each barrier is reached by all or by none.
Body with_barriers(const Body& body, Solver& solver);

}  // namespace sdfuse::core::cuda
