#pragma once

#include <cstdint>
#include <optional>

#include "graph/container.h"

namespace sdfuse::core::cuda {

// Where data can live on a GPU.

/// Whether the container is small enough for registers, or for a kernel's parameter.
bool is_small(const Container& container);

/// Whether the expression reads anything that is not in host memory.
bool reads_device(const Expr& expr);

}  // namespace sdfuse::core::cuda
