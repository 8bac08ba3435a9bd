#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

namespace sdfuse::core {

/// Function templates for the operations that C lacks or leaves undefined.
// clang-format off
enum class Helper : std::uint8_t {
  Add, Sub, Mul, Neg, Abs, FloorDiv, Mod, Power, Shl, Shr,  // On integers.
  Min, Max, Clamp,
  FMin, FMax, RealFloorDiv, RealMod, RealPower,
  Real, Whole,  // Between I64 and floats, in vector loops.
  Raise,  // A float to a constant power, with no loop.
};
// clang-format on

/// The helpers that one source file uses.
class Helpers {
 public:
  /// Notes the use, and returns the template's name.
  std::string_view use(Helper helper);
  /// The definitions of those used. `qualifiers` is `static inline`, with `__host__ __device__` for CUDA.
  std::string definitions(std::string_view qualifiers) const;

 private:
  std::set<Helper> used_;
};

}  // namespace sdfuse::core
