#pragma once

#include <cstdint>
#include <string_view>

namespace sdfuse::core::arrays {

// clang-format off
enum class Function : std::uint8_t {
  Copy, Fill, Sequence, FillUniform, FillWords, Add, Sub, Mul, Div, Scale, Clip,
  Abs, Neg, Sign, Relu, Floor, Ceil, Round, Sqrt, Rsqrt, Exp, Expm1, Log, Log1p, Sin, Cos, Tan, Tanh, Sigmoid,
  Sum, Max, Min,
  SumAxis, ProdAxis, MeanAxis, MaxAxis, MinAxis, ArgmaxAxis, ArgminAxis,
  InclusiveScan, ExclusiveScan,
  Compact,
  Histogram,
};
// clang-format on

/// Functions with the same loops. Each takes the arrays noted, in that order.
enum class Family : std::uint8_t {
  Map,        ///< out, and up to two inputs
  Whole,      ///< result, x
  Axis,       ///< out, x
  Scan,       ///< out, x
  Compact,    ///< out, x, flags, result
  Histogram,  ///< bins, x
};

Family family_of(Function function);
std::string_view name_of(Function function);

/// How a call uses its array at `position`. A write that is no update replaces all elements.
constexpr bool writes_operand(Family family, std::size_t position) {
  return position == 0 || (family == Family::Compact && position == 3);
}
constexpr bool reads_operand(Family family, std::size_t position) {
  return family == Family::Histogram || !writes_operand(family, position);
}

}  // namespace sdfuse::core::arrays
