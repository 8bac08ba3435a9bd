#pragma once

#include "graph/program.h"

namespace sdfuse::core::dace {

/// The same program in the part of the graph that has a counterpart in DaCe:
///  - The nodes are tasklets, ascending maps, for and while loops, branches, breaks, and plain matrix products.
///  - Each subscript, bound and condition is symbolic (symbolic.h), or is a scalar that was written just before.
///  - Each operation in a tasklet means, for the operands that reach it, what DaCe's C++ computes.
///  - No two transients have one name.
/// Throws Error for what cannot be brought into this form.
Program lowered(const Program& program);

}  // namespace sdfuse::core::dace
