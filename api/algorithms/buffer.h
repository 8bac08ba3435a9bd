#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "runtime/cuda/gpu.h"

namespace sdfuse::core::arrays {

/// Owns memory on a GPU, or on the host where that is null.
class Buffer {
 public:
  Buffer() = default;
  /// Zeros. Throws Error, naming the `purpose`, if there is no room.
  Buffer(Gpu* gpu, std::size_t bytes, const std::string& purpose);

  Gpu* gpu() const { return gpu_; }
  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

  /// These copy from the start, and are done when they return.
  void read(std::span<std::byte> target) const;
  void write(std::span<const std::byte> source) const;

  /// Makes room for `bytes`, and may lose the contents.
  void reserve(Gpu* gpu, std::size_t bytes, const std::string& purpose);

 private:
  Gpu* gpu_ = nullptr;
  Gpu::Resource memory_;
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace sdfuse::core::arrays
