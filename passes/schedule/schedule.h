#pragma once

#include "passes/optimize.h"

namespace sdfuse::core {

/// Maps the program onto Options::device: marks grid and block maps, lowers reductions, gives each transient a space,
/// and each one in the workspace a slot. The result is a valid program that computes the same. It also runs at -O0.
Optimized schedule(const Program& program, const Options& options);
/// The same for the result of optimizing `source`, whose own transients bound what the workspace may grow to.
Optimized schedule_within(const Program& source, const Program& optimized, const Options& options);

}  // namespace sdfuse::core
