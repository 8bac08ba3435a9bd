#pragma once

#include <cstdint>
#include <string>

namespace sdfuse::core::fortran {

/// A module `cases` with a random routine `seed_N` for each of these seeds. Each has the dummies of arguments.inc, and
/// a result that Fortran defines to the last bit.
std::string random_cases(std::uint64_t first, std::uint64_t count);

}  // namespace sdfuse::core::fortran
