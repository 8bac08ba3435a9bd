#pragma once

#include <cstdint>

#include "tests/fuzz/generator.h"

namespace sdfuse::core::fuzz {

/// A program of column loops with shared scratch, or of loops over a mesh in blocks. Its guards, bounds and stores are
/// drawn so that about half of the loops only look independent. It reads nothing unwritten, as generate_program's do.
Generated generate_columns(std::uint64_t seed);

}  // namespace sdfuse::core::fuzz
