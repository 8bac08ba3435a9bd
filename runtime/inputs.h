#pragma once

#include <cstdint>

#include "runtime/arguments.h"

namespace sdfuse::core {

struct InputOptions {
  std::uint64_t seed = 1;
  /// Floats are uniform between these, and use all their bits, so that a change of order shows.
  double low = -1;
  double high = 1;
  std::int64_t lowest_integer = 0;
};

/// `given`, with small values that meet the assumptions for the other symbols. Throws Error if it finds none.
Sizes choose_sizes(const Program& program, const Sizes& given);

/// Completes `given` with choose_sizes and with random values for every missing array, outputs included. Integers are
/// small and not negative, so that they serve as subscripts and bounds. The values are the same on every platform.
Arguments random_arguments(const Program& program, Arguments given, const InputOptions& options = {});

/// Like random_arguments, but tried in the interpreter, since compiled code checks no subscript. It also tries integers
/// that count from 1, and throws Error if neither kind keeps the program in bounds. Large inputs are tried only if
/// integers among them may be subscripts or bounds.
Arguments suitable_arguments(const Program& program, const Arguments& given, InputOptions options = {});

}  // namespace sdfuse::core
