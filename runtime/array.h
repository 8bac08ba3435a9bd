#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/value.h"

namespace sdfuse::core {

using Extents = std::vector<std::int64_t>;

/// `[3, 4]`
std::string to_string(const Extents& extents);
/// The strides of a dense row-major array. Throws Error if its size overflows.
Extents dense_strides(const Extents& shape);

Value read_element(const std::byte* address, Type type);
void write_element(std::byte* address, Value value);

/// A typed, shaped, strided array on the host. Copies are deep; only view() and borrow() share memory.
class Array {
 public:
  static constexpr std::size_t kAlignment = 64;

  /// An f64 scalar with no storage, to assign to.
  Array() = default;
  /// Zeros, aligned to kAlignment. Strides count elements and are not negative; none means dense and row-major.
  Array(Type type, Extents shape, Extents strides = {});
  static Array scalar(Value value);
  /// `values` in row-major order, converted to `type`.
  static Array of(Type type, Extents shape, const std::vector<double>& values);
  /// The caller's memory, which must outlive the array.
  static Array borrow(void* data, Type type, Extents shape, Extents strides = {});
  /// Another array in the same memory, starting `offset` elements in.
  Array view(std::int64_t offset, Extents shape, Extents strides = {});
  /// A copy with the same values and other strides.
  Array with_strides(Extents strides) const;

  Array(const Array& other);
  Array(Array&&) noexcept = default;
  Array& operator=(const Array& other);
  Array& operator=(Array&&) noexcept = default;
  ~Array() = default;

  Type type() const { return type_; }
  const Extents& shape() const { return shape_; }
  const Extents& strides() const { return strides_; }
  std::int64_t size() const { return size_; }  ///< The number of elements.
  /// Whether these strides lead to the same elements as the array's own.
  bool has_strides(const Extents& strides) const;

  std::byte* data() { return data_.get(); }
  const std::byte* data() const { return data_.get(); }
  /// From the first element to the last, with any padding between.
  std::span<std::byte> bytes() { return {data_.get(), byte_count_}; }
  std::span<const std::byte> bytes() const { return {data_.get(), byte_count_}; }

  /// `position` counts elements in row-major order, whatever the strides.
  Value get(std::int64_t position) const;
  /// Converts `value` to the array's type.
  void set(std::int64_t position, Value value);
  Extents subscripts_of(std::int64_t position) const;
  /// All elements in row-major order.
  std::vector<double> to_doubles() const;

 private:
  friend struct Arguments;
  Array(std::shared_ptr<std::byte> data, Type type, Extents shape, Extents strides);
  std::size_t byte_offset(std::int64_t position) const;

  std::shared_ptr<std::byte> data_;
  Type type_ = Type::F64;
  Extents shape_;
  Extents strides_;
  std::int64_t size_ = 0;
  std::size_t byte_count_ = 0;
};

}  // namespace sdfuse::core
