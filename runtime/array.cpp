#include "runtime/array.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "graph/error.h"

namespace sdfuse::core {
namespace {

std::int64_t product(std::int64_t a, std::int64_t b, const Extents& shape) {
  // Leaves room to add such products over all dimensions and to count bytes.
  constexpr std::int64_t kMostElements = std::int64_t{1} << 52;
  std::int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || result > kMostElements) {
    throw Error(fmt::format("an array of shape {} is too large", to_string(shape)));
  }
  return result;
}

// calloc leaves large blocks untouched, so that pages cost nothing until they are used.
std::shared_ptr<std::byte> allocate_zeros(std::size_t count) {
  std::size_t room = count + Array::kAlignment;
  void* start = std::calloc(room, 1);
  if (start == nullptr) throw Error(fmt::format("not enough memory for an array of {} bytes", count));
  const std::shared_ptr<void> block(start, [](void* memory) { std::free(memory); });
  return {block, static_cast<std::byte*>(std::align(Array::kAlignment, count, start, room))};
}

template <typename T>
T read_as(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <typename T, typename From>
void write_as(std::byte* address, From from) {
  const auto value = static_cast<T>(from);
  std::memcpy(address, &value, sizeof value);
}

}  // namespace

std::string to_string(const Extents& extents) {
  std::string text = "[";
  for (const std::int64_t extent : extents) text += (text.size() > 1 ? ", " : "") + std::to_string(extent);
  return text + "]";
}

Extents dense_strides(const Extents& shape) {
  Extents strides(shape.size(), 1);
  for (std::size_t d = shape.size(); d > 1; --d) strides[d - 2] = product(strides[d - 1], shape[d - 1], shape);
  return strides;
}

Value read_element(const std::byte* address, Type type) {
  if (type == Type::F64) return Value::real(read_as<double>(address));
  if (type == Type::F32) return Value::real(read_as<float>(address), type);
  switch (size_of(type)) {
    case 1: return Value::integer(read_as<std::uint8_t>(address), type);
    case 2: return Value::integer(read_as<std::uint16_t>(address), type);
    case 4: return Value::integer(read_as<std::uint32_t>(address), type);
    default: return Value::integer(read_as<std::int64_t>(address), type);
  }
}

void write_element(std::byte* address, Value value) {
  if (value.type() == Type::F32) return write_as<float>(address, value.as_real());
  switch (size_of(value.type())) {
    case 1: return write_as<std::uint8_t>(address, value.bits());
    case 2: return write_as<std::uint16_t>(address, value.bits());
    case 4: return write_as<std::uint32_t>(address, value.bits());
    default: return write_as<std::uint64_t>(address, value.bits());
  }
}

Array::Array(std::shared_ptr<std::byte> data, Type type, Extents shape, Extents strides)
    : data_(std::move(data)), type_(type), shape_(std::move(shape)), strides_(std::move(strides)), size_(1) {
  const auto is_negative = [](std::int64_t number) { return number < 0; };
  if (std::ranges::any_of(shape_, is_negative)) throw Error(fmt::format("the shape {} is negative", to_string(shape_)));
  if (strides_.empty()) strides_ = dense_strides(shape_);
  if (strides_.size() != shape_.size() || std::ranges::any_of(strides_, is_negative)) {
    throw Error(fmt::format("the strides {} do not suit the shape {}", to_string(strides_), to_string(shape_)));
  }
  for (const std::int64_t extent : shape_) size_ = product(size_, extent, shape_);
  if (size_ == 0) return;
  std::int64_t span = 1;
  for (std::size_t d = 0; d < shape_.size(); ++d) {
    span = product(span + product(shape_[d] - 1, strides_[d], shape_), 1, shape_);
  }
  byte_count_ = static_cast<std::size_t>(span * size_of(type_));
}

Array::Array(Type type, Extents shape, Extents strides) : Array(nullptr, type, std::move(shape), std::move(strides)) {
  data_ = allocate_zeros(byte_count_);
}

Array::Array(const Array& other)
    : type_(other.type_),
      shape_(other.shape_),
      strides_(other.strides_),
      size_(other.size_),
      byte_count_(other.byte_count_) {
  if (!other.data_) return;
  data_ = allocate_zeros(byte_count_);
  std::memcpy(data(), other.data(), byte_count_);
}

Array& Array::operator=(const Array& other) {
  if (this != &other) *this = Array(other);
  return *this;
}

Array Array::scalar(Value value) {
  Array array(value.type(), {});
  array.set(0, value);
  return array;
}

Array Array::of(Type type, Extents shape, const std::vector<double>& values) {
  Array array(type, std::move(shape));
  if (std::ssize(values) != array.size()) {
    throw Error(fmt::format("{} values do not fill the shape {}", values.size(), to_string(array.shape())));
  }
  std::int64_t position = 0;
  for (const double value : values) array.set(position++, Value::real(value));
  return array;
}

Array Array::borrow(void* data, Type type, Extents shape, Extents strides) {
  return {std::shared_ptr<std::byte>(std::shared_ptr<void>(), static_cast<std::byte*>(data)), type, std::move(shape),
          std::move(strides)};
}

Array Array::view(std::int64_t offset, Extents shape, Extents strides) {
  Array part(nullptr, type_, std::move(shape), std::move(strides));
  const std::int64_t spare = (std::ssize(bytes()) - static_cast<std::int64_t>(part.byte_count_)) / size_of(type_);
  if (offset < 0 || offset > spare) throw Error("a view reaches outside its array");
  part.data_ = std::shared_ptr<std::byte>(data_, data() + offset * size_of(type_));
  return part;
}

Array Array::with_strides(Extents strides) const {
  Array copy(type_, shape_, std::move(strides));
  const auto width = static_cast<std::size_t>(size_of(type_));
  for (std::int64_t position = 0; position < size_; ++position) {
    std::memcpy(copy.data() + copy.byte_offset(position), data() + byte_offset(position), width);
  }
  return copy;
}

bool Array::has_strides(const Extents& strides) const {
  if (strides.size() != strides_.size()) return false;
  for (std::size_t d = 0; d < strides.size() && size_ > 0; ++d) {
    if (shape_[d] > 1 && strides[d] != strides_[d]) return false;
  }
  return true;
}

std::size_t Array::byte_offset(std::int64_t position) const {
  if (position < 0 || position >= size_) throw InternalError("a position outside an array");
  std::int64_t offset = 0;
  for (std::size_t d = shape_.size(); d > 1; --d) {
    offset += position % shape_[d - 1] * strides_[d - 1];
    position /= shape_[d - 1];
  }
  if (!shape_.empty()) offset += position * strides_.front();
  return static_cast<std::size_t>(offset * size_of(type_));
}

Value Array::get(std::int64_t position) const { return read_element(data() + byte_offset(position), type_); }

void Array::set(std::int64_t position, Value value) {
  write_element(data() + byte_offset(position), convert(value, type_));
}

Extents Array::subscripts_of(std::int64_t position) const {
  Extents subscripts(shape_.size());
  for (std::size_t d = shape_.size(); d > 0; --d) {
    subscripts[d - 1] = position % shape_[d - 1];
    position /= shape_[d - 1];
  }
  return subscripts;
}

std::vector<double> Array::to_doubles() const {
  std::vector<double> values;
  values.reserve(static_cast<std::size_t>(size_));
  for (std::int64_t position = 0; position < size_; ++position) {
    values.push_back(convert(get(position), Type::F64).as_real());
  }
  return values;
}

}  // namespace sdfuse::core
