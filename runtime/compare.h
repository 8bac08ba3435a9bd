#pragma once

#include <optional>
#include <string>

#include "runtime/arguments.h"

namespace sdfuse::core {

/// Floats match if `|actual - expected| <= relative * (|expected| + the array's largest finite magnitude)`, since a sum
/// that cancels is only as exact as its terms. Zero asks for the same bits. Any NaN matches any other.
struct Tolerance {
  double f32 = 0;
  double f64 = 0;
};
/// For results whose sums were reordered, or whose math functions come from another library.
constexpr Tolerance kRoundingTolerance{.f32 = 1e-4, .f64 = 1e-10};

struct Difference {
  std::string argument;
  Extents subscripts;
  Value expected;
  Value actual;
};
/// `b[3, 1] is 0.5, expected 0.25`
std::string to_string(const Difference& difference);

/// The first element that differs, in the order of the program's arguments and then row by row.
std::optional<Difference> first_difference(const Program& program, const Arguments& expected, const Arguments& actual,
                                           Tolerance tolerance = {});

}  // namespace sdfuse::core
