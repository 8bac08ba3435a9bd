#pragma once

#include <string>

#include "io/text/promotion.h"

namespace sdfuse::core::lower {

/// Throws "<construct> is not supported".
[[noreturn]] void refuse(const std::string& construct);

/// Refuses a value that is too large or too deep, as substitution and formulas can make it.
Operand within_limits(Operand value);

}  // namespace sdfuse::core::lower
