#include "api/algorithms/function.h"

#include <array>

namespace sdfuse::core::arrays {
namespace {

// clang-format off
constexpr auto kNames = std::to_array<std::string_view>({
    "copy", "fill", "sequence", "fill_uniform", "fill_words", "add", "sub", "mul", "div", "scale", "clip",
    "abs", "neg", "sign", "relu", "floor", "ceil", "round", "sqrt", "rsqrt", "exp", "expm1", "log", "log1p",
    "sin", "cos", "tan", "tanh", "sigmoid",
    "sum", "max", "min",
    "sum_axis", "prod_axis", "mean_axis", "max_axis", "min_axis", "argmax_axis", "argmin_axis",
    "inclusive_scan", "exclusive_scan", "compact", "histogram",
});
// clang-format on
static_assert(kNames.size() == static_cast<std::size_t>(Function::Histogram) + 1);

}  // namespace

Family family_of(Function function) {
  if (function < Function::Sum) return Family::Map;
  if (function < Function::SumAxis) return Family::Whole;
  if (function < Function::InclusiveScan) return Family::Axis;
  if (function < Function::Compact) return Family::Scan;
  return function == Function::Compact ? Family::Compact : Family::Histogram;
}

std::string_view name_of(Function function) { return kNames[static_cast<std::size_t>(function)]; }

}  // namespace sdfuse::core::arrays
