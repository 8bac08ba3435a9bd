#pragma once

#include <string>

#include "graph/node.h"

namespace sdfuse::core {

/// For a kernel's comment: `Computes b, c from a (column.py:12-19).`
std::string describe_kernel(const Node& node);

}  // namespace sdfuse::core
