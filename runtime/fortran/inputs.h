#pragma once

#include "graph/routine.h"
#include "runtime/arguments.h"

namespace sdfuse::core::fortran {

struct Lengths {
  std::int64_t columns;  ///< Along the first axis.
  std::int64_t others;
};
/// A value for each symbol, with which loops have about these lengths and stay within the arrays.
Sizes likely_sizes(const Routine& routine, const Program& program, Sizes given, Lengths lengths);

/// Before random values fill the rest: initial values, all that is optional present, and small sizes with which the
/// loops run and stay within the arrays.
Arguments with_likely_values(const Routine& routine, const Program& program, Arguments given);

/// Adds what a user need not give: an optional argument without values is absent, a lower bound is 1, a module variable
/// has its initial value, an output is as large as it must be, and what is never used is 0. Logicals may be of any
/// kind.
Arguments with_defaults(const Routine& routine, const Program& program, Arguments given);

}  // namespace sdfuse::core::fortran
