#include "api/algorithms/storage.h"

#include <functional>

namespace sdfuse::core::arrays {

bool Storage::is_same(const Storage& other) const {
  // Empty views may have any address, so theirs tells nothing.
  const bool are_views = is_view() && other.is_view() && size > 0;
  return this == &other || (are_views && host == other.host && type == other.type && size == other.size);
}

bool Storage::straddles(const Storage& other) const {
  if (!is_view() || !other.is_view() || size == 0 || other.size == 0 || is_same(other)) return false;
  return std::less{}(host, other.host + other.bytes()) && std::less{}(other.host, host + bytes());
}

std::byte* Storage::move_to(Gpu* gpu) {
  if (buffer && buffer->gpu() == gpu) return buffer->data();
  const std::string purpose = "an array";
  Buffer moved(gpu, bytes(), purpose);
  if (buffer && gpu == nullptr) {
    buffer->read({moved.data(), bytes()});
  } else if (buffer) {
    moved.write({move_to(nullptr), bytes()});
  }
  buffer = std::move(moved);
  return buffer->data();
}

}  // namespace sdfuse::core::arrays
