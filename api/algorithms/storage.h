#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "api/algorithms/buffer.h"
#include "api/algorithms/function.h"
#include "graph/value.h"

namespace sdfuse::core::arrays {

class Engine;

/// The elements behind an Array or a Scalar.
struct Storage {
  enum class Kind : std::uint8_t {
    Resident,  ///< In `buffer`, which follows the calls from target to target.
    View,      ///< At `host`.
    ConstView,
    Result,   ///< One element, at `host` once `has_value`.
    Scratch,  ///< In the workspace of each plan that needs it.
  };

  std::shared_ptr<Engine> engine;  ///< Comes first, since it owns the GPU that `buffer` needs to the end.
  Kind kind = Kind::Resident;
  Type type = Type::F32;
  std::int64_t size = 0;
  std::byte* host = nullptr;
  std::optional<Buffer> buffer;  ///< Absent while a resident array is all zeros.
  bool has_value = false;

  std::size_t bytes() const { return static_cast<std::size_t>(size) * static_cast<std::size_t>(size_of(type)); }
  bool is_view() const { return kind == Kind::View || kind == Kind::ConstView; }
  std::span<std::byte> on_host() const { return {host, bytes()}; }

  /// Whether both name the very same elements, as two views may.
  bool is_same(const Storage& other) const;
  /// Whether they share some bytes, but are not the same.
  bool straddles(const Storage& other) const;

  /// Brings a resident array to `gpu`, or to the host, and returns its address there. A failure loses nothing.
  std::byte* move_to(Gpu* gpu);
};

using StoragePtr = std::shared_ptr<Storage>;

/// A call whose arguments have been checked.
struct Request {
  Function function;
  std::vector<StoragePtr> arrays;
  std::vector<Value> scalars;
  std::int64_t axis = 1;
  std::int64_t inner = 1;
};

}  // namespace sdfuse::core::arrays
