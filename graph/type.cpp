#include "graph/type.h"

#include <algorithm>
#include <array>

namespace sdfuse::core {
namespace {

constexpr std::array<std::string_view, 11> kNames = {"bool", "i8",  "i16", "i32", "i64", "u8",
                                                     "u16",  "u32", "u64", "f32", "f64"};
constexpr std::array<int, 11> kSizes = {1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8};

}  // namespace

int size_of(Type type) { return kSizes[static_cast<std::size_t>(type)]; }

std::string_view name_of(Type type) { return kNames[static_cast<std::size_t>(type)]; }

std::optional<Type> type_named(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Type>(found - kNames.begin());
}

Type promote(Type a, Type b) {
  const Type low = std::min(a, b);
  const Type high = std::max(a, b);
  if (high == Type::F32 && is_integer(low) && size_of(low) > 2) return Type::F64;
  if (!is_signed(low) || !is_unsigned(high)) return high;
  if (size_of(low) > size_of(high)) return low;
  switch (high) {
    case Type::U8: return Type::I16;
    case Type::U16: return Type::I32;
    case Type::U32: return Type::I64;
    default: return Type::F64;
  }
}

}  // namespace sdfuse::core
