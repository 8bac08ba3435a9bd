#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sdfuse::core {

/// Element types. Symbols, loop indices, subscripts and bounds are I64.
enum class Type : std::uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64 };

constexpr bool is_float(Type type) { return type == Type::F32 || type == Type::F64; }
constexpr bool is_signed(Type type) { return type >= Type::I8 && type <= Type::I64; }
constexpr bool is_unsigned(Type type) { return type >= Type::U8 && type <= Type::U64; }
constexpr bool is_integer(Type type) { return is_signed(type) || is_unsigned(type); }

int size_of(Type type);
/// The name in the text form: `bool`, `i32`, `f64`, ...
std::string_view name_of(Type type);
std::optional<Type> type_named(std::string_view name);
/// The type in which NumPy combines values of the two types.
Type promote(Type a, Type b);

}  // namespace sdfuse::core
