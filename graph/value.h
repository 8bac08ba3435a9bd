#pragma once

#include <bit>
#include <cstdint>

#include "graph/op.h"
#include "graph/type.h"

namespace sdfuse::core {

/// One typed scalar. Equality compares bits, so NaN equals itself and the zeros differ.
class Value {
 public:
  Value() = default;
  static Value boolean(bool value) { return {Type::Bool, value ? 1U : 0U}; }
  /// `value`, wrapped into an integer type.
  static Value integer(std::int64_t value, Type type = Type::I64);
  /// `value`, rounded to a float type.
  static Value real(double value, Type type = Type::F64);
  static Value lowest(Type type);   ///< Minus infinity for floats.
  static Value highest(Type type);  ///< Infinity for floats.

  Type type() const { return type_; }
  std::uint64_t bits() const { return bits_; }
  bool as_bool() const { return bits_ != 0; }                               ///< Of a bool.
  std::int64_t as_int() const { return static_cast<std::int64_t>(bits_); }  ///< Of an integer or a bool.
  double as_real() const { return std::bit_cast<double>(bits_); }           ///< Of a float.

  bool operator==(const Value&) const = default;

 private:
  Value(Type type, std::uint64_t bits) : bits_(bits), type_(type) {}

  std::uint64_t bits_ = 0;
  Type type_ = Type::I64;
};

/// The meaning of each operation, shared by constant folding and the interpreter.
Value convert(Value value, Type type);
Value apply(Op op, Value a);
Value apply(Op op, Value a, Value b);

std::int64_t floor_div(std::int64_t a, std::int64_t b);
std::int64_t floor_mod(std::int64_t a, std::int64_t b);

}  // namespace sdfuse::core
