#pragma once

#include <optional>

#include "graph/expr.h"

namespace sdfuse::core {

/// The value that `test` has wherever `fact` holds, if both compare the same values: `x >= 1` decides `x < 0.5`. It is
/// for the types that the solver takes as opaque, and knows that NaN fails every comparison but `!=`.
std::optional<bool> decided_by(const Expr& fact, const Expr& test);

}  // namespace sdfuse::core
