#pragma once

#include <vector>

#include "graph/program.h"
#include "graph/remark.h"
#include "passes/options.h"

namespace sdfuse::core {

struct Optimized {
  Program program;
  /// Each applied rewrite, in order, then what was left undone. With Options::rewrite_limit = n, exactly the first n
  /// applied ones have happened.
  std::vector<Remark> remarks;
  Choices choices;       ///< Of a schedule.
  Choices alternatives;  ///< For each of those, the values that it could have taken the first time.
};

/// Runs the pipeline up to, but not including, the schedule. Without Options::optimize it only binds the defines and,
/// under FpMode::Exact, fixes the order of reductions. Maps that already have a Mapping are kept as written.
Optimized optimize(const Program& program, const Options& options);

}  // namespace sdfuse::core
