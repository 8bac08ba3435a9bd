#pragma once

#include "codegen/generate.h"

namespace sdfuse::core {

/// C++17 with OpenMP: one function per kernel, and an entry that calls them.
GeneratedCode generate_cpu(const Program& scheduled, const Options& options);

}  // namespace sdfuse::core
