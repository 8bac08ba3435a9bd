#include "codegen/c/helpers.h"

#include <array>

#include "graph/extremes.h"

namespace sdfuse::core {
namespace {

struct Definition {
  std::string_view name;
  std::string_view rest;  ///< What follows the name.
  std::string_view template_parameters = "typename T";
};

// In the order of Helper. Conditions use & and | where that spares the vectorizer a branch. Each part of such a
// condition involves both operands, since GCC 12 gives up on a part that is the same for all lanes.
constexpr auto kDefinitions = std::to_array<Definition>({
    {"sdf_add", "(T a, T b) { return T(uint64_t(a) + uint64_t(b)); }"},
    {"sdf_sub", "(T a, T b) { return T(uint64_t(a) - uint64_t(b)); }"},
    {"sdf_mul", "(T a, T b) { return T(uint64_t(a) * uint64_t(b)); }"},
    {"sdf_neg", "(T a) { return T(0 - uint64_t(a)); }"},
    {"sdf_abs", "(T a) { return a < 0 ? T(0 - uint64_t(a)) : a; }"},
    {"sdf_floor_div", R"((T a, T b) {
  if (b == 0) return 0;
  if (b < 0 && b == T(-1)) return T(0 - uint64_t(a));
  const T rest = T(a % b);
  return T(a / b - (b < 0 ? rest > 0 : rest < 0));
})"},
    {"sdf_mod", R"((T a, T b) {
  if (b == 0 || (b < 0 && b == T(-1))) return 0;
  const T rest = T(a % b);
  return (b < 0 ? rest > 0 : rest < 0) ? T(rest + b) : rest;
})"},
    {"sdf_power", R"((T a, int64_t exponent) {
  uint64_t result = exponent < 0 ? 0 : 1;
  for (uint64_t base = uint64_t(a); exponent > 0; exponent >>= 1, base *= base) {
    if (exponent & 1) result *= base;
  }
  return T(result);
})"},
    {"sdf_shl", "(T a, T count) { return uint64_t(count) < 8 * sizeof(T) ? T(uint64_t(a) << count) : T(0); }"},
    {"sdf_shr", "(T a, T count) { return uint64_t(count) < 8 * sizeof(T) ? T(a >> count) : T(a < 0 ? -1 : 0); }"},
    {"sdf_min", "(T a, T b) { return b < a ? b : a; }"},
    {"sdf_max", "(T a, T b) { return b > a ? b : a; }"},
    {"sdf_clamp", R"((T bound) {
  const T limit = (T(1) << 54) + 1;  // Beyond any index, with room for arithmetic.
  return bound > limit ? limit : bound < -limit ? -limit : bound;
})"},
    {"sdf_fmin", R"((T a, T b) {
  const T a_sign = T(sizeof(T) == 4 ? copysignf(1.0f, float(a)) : T(copysign(1.0, double(a))));
  const T b_sign = T(sizeof(T) == 4 ? copysignf(1.0f, float(b)) : T(copysign(1.0, double(b))));
  const T otherwise = a != a ? b : a;
  return ((b < a) | ((b == a) & (b_sign < a_sign))) ? b : otherwise;
})"},
    {"sdf_fmax", R"((T a, T b) {
  const T a_sign = T(sizeof(T) == 4 ? copysignf(1.0f, float(a)) : T(copysign(1.0, double(a))));
  const T b_sign = T(sizeof(T) == 4 ? copysignf(1.0f, float(b)) : T(copysign(1.0, double(b))));
  const T otherwise = a != a ? b : a;
  return ((b > a) | ((b == a) & (b_sign > a_sign))) ? b : otherwise;
})"},
    {"sdf_real_floor_div", R"((T a, T b) {
  if (b == 0) return a / b;
  const T rest = T(fmod(double(a), double(b)));
  T quotient = (a - rest) / b;
  if (rest != 0 && (rest < 0) != (b < 0)) quotient -= 1;
  return T(quotient == 0 ? copysign(0.0, double(a / b)) : nearbyint(double(quotient)));
})"},
    {"sdf_real_mod", R"((T a, T b) {
  const T rest = T(fmod(double(a), double(b)));
  if (rest == 0) return T(copysign(0.0, double(b)));
  return (rest < 0) != (b < 0) ? rest + b : rest;
})"},
    {"sdf_real_power", R"((T base, int64_t exponent) {
  T result = 1;
  for (uint64_t rest = exponent < 0 ? 0 - uint64_t(exponent) : uint64_t(exponent); rest != 0; rest >>= 1, base *= base) {
    if (rest & 1) result *= base;
  }
  return exponent < 0 ? 1 / result : result;
})"},
    {"sdf_real", R"((int64_t a) {
#if defined(__AVX2__) && !defined(__AVX512DQ__)
  // AVX2 converts only 32-bit integers. Where a double has no room for all bits, one sticky bit stands for the lowest
  // on the way to a float, so that the result is still rounded once.
  const uint32_t high = uint32_t(uint64_t(a) >> 32);
  uint32_t low = uint32_t(a);
  if (sizeof(T) == 4) low = high + 0x200000 < 0x400000 ? low : (low | ((low & 0x7ff) + 0x7ff)) & ~0x7ffu;
  return T(double(int32_t(high)) * 0x1p32 + (double(int32_t(low ^ 0x80000000)) + 0x1p31));
#else
  return T(a);
#endif
})"},
    {"sdf_whole", R"((double a) {
#if defined(__AVX2__) && !defined(__AVX512DQ__)
  // AVX2 converts only to 32-bit integers.
  const double whole = __builtin_trunc(a);
  const double high = __builtin_floor(whole * 0x1p-32);
  const uint32_t low = uint32_t(int32_t(whole - high * 0x1p32 - 0x1p31)) ^ 0x80000000;
  return T(uint64_t(uint32_t(int32_t(high))) << 32 | low);
#else
  return T(a);
#endif
})"},
    {"sdf_raise", R"((T base, T result = 1) {
  if constexpr (Exponent % 2 != 0) result *= base;
  if constexpr (Exponent > 1) result = sdf_raise<T, Exponent / 2>(base * base, result);
  return result;
})",
     "typename T, int Exponent"},
});
static_assert(kIndexLimit == (std::int64_t{1} << 54) + 1);
static_assert(kDefinitions.size() == static_cast<std::size_t>(Helper::Raise) + 1);

const Definition& definition_of(Helper helper) { return kDefinitions[static_cast<std::size_t>(helper)]; }

}  // namespace

std::string_view Helpers::use(Helper helper) {
  used_.insert(helper);
  return definition_of(helper).name;
}

std::string Helpers::definitions(std::string_view qualifiers) const {
  std::string text;
  for (const Helper helper : used_) {
    const Definition& definition = definition_of(helper);
    text.append("template <").append(definition.template_parameters).append(">\n");
    text.append(qualifiers).append(" T ").append(definition.name).append(definition.rest).append("\n\n");
  }
  return text;
}

}  // namespace sdfuse::core
