#pragma once

#include "analysis/bounds/signs.h"

namespace sdfuse::core::dace {

/// Whether DaCe's symbolic language, which serves shapes, ranges and transitions, can say the integer or condition.
/// Its C++ truncates quotients, so signs decide how a division can be written.
bool is_symbolic(const Expr& expr, const Signs& signs);

}  // namespace sdfuse::core::dace
