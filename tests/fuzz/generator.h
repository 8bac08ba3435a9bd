#pragma once

#include <cstdint>
#include <string>

namespace sdfuse::core::fuzz {

/// Every program has these symbols, and assumes that each is at least `least_size`.
inline constexpr const char* kSymbols[] = {"K", "M", "N", "T"};

struct Generated {
  std::string text;
  int least_size = 0;
};

/// A random valid program: it stays in bounds, has no race, reads nothing unwritten and converts no float that is out
/// of range. The caller must give `first` and `last` values from 0 to N. With `whole_numbers`, and inputs that are
/// small whole numbers, no operation rounds. With `extremes` it also has the inputs of extremes.h.
Generated generate_program(std::uint64_t seed, bool whole_numbers, bool extremes);

}  // namespace sdfuse::core::fuzz
