#include <fmt/core.h>

#include <algorithm>

#include "api/algorithms/access.h"
#include "runtime/array.h"

namespace sdfuse::algorithms {
namespace {

using core::arrays::Storage;

void check_transfer(const Storage& array, const void* host, Type type, std::int64_t size) {
  if (array.kind == Storage::Kind::Scratch) throw core::Error("the host cannot use the elements of a scratch array");
  if (array.engine->is_recording()) {
    throw core::Error("the host cannot use an array inside a scope, whose calls have not run yet");
  }
  const auto given = static_cast<core::Type>(type);
  if (given != array.type || size != array.size) {
    throw core::Error(
        fmt::format("the array is {}[{}], not {}[{}]", name_of(array.type), array.size, name_of(given), size));
  }
  if (host == nullptr && size > 0) throw core::Error("the pointer is null");
}

}  // namespace

Array::Array(std::shared_ptr<Data> data) : data_(std::move(data)) {}

Type Array::type() const { return static_cast<Type>(Access::storage(*this)->type); }

std::int64_t Array::size() const { return Access::storage(*this)->size; }

bool Array::is_on_device() const {
  const core::arrays::StoragePtr array = Access::storage(*this);
  return array->buffer && array->buffer->gpu() != nullptr;
}

void Array::read(void* target, Type type, std::int64_t size) const {
  within("read", [&] {
    const Storage& array = *Access::storage(*this);
    check_transfer(array, target, type, size);
    const std::span bytes(static_cast<std::byte*>(target), array.bytes());
    if (array.is_view()) {
      std::ranges::copy(array.on_host(), bytes.begin());
    } else if (array.buffer) {
      array.buffer->read(bytes);
    } else {
      std::ranges::fill(bytes, std::byte{0});
    }
  });
}

void Array::write(const void* source, Type type, std::int64_t size) const {
  within("write", [&] {
    Storage& array = *Access::storage(*this);
    check_transfer(array, source, type, size);
    if (array.kind == Storage::Kind::ConstView) throw core::Error("the array is a view of const memory");
    const std::span bytes(static_cast<const std::byte*>(source), array.bytes());
    if (array.is_view()) {
      std::ranges::copy(bytes, array.host);
      return;
    }
    if (!array.buffer) array.buffer.emplace(nullptr, array.bytes(), "an array");
    array.buffer->write(bytes);
  });
}

Scalar::Scalar(Array element) : element_(std::move(element)) {}

Type Scalar::type() const { return element_.type(); }

double Scalar::value() const {
  const Storage& result = *Access::storage(element_);
  if (!result.has_value) {
    throw Error(result.engine->is_recording()
                    ? "value: the host cannot read a result inside a scope, whose calls have not run yet"
                    : "value: the call never ran, because its scope failed or was discarded");
  }
  return convert(core::read_element(result.host, result.type), core::Type::F64).as_real();
}

}  // namespace sdfuse::algorithms
