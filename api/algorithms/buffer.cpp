#include "api/algorithms/buffer.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "analysis/target.h"
#include "graph/error.h"

namespace sdfuse::core::arrays {
namespace {

constexpr std::size_t kCacheLine = core::CpuFigures::kLineBytes;
constexpr std::size_t kHugePage = 2 << 20;

}  // namespace

Buffer::Buffer(Gpu* gpu, std::size_t bytes, const std::string& purpose) : gpu_(gpu), size_(bytes) {
  if (bytes == 0) return;
  if (gpu != nullptr) {
    memory_ = gpu->allocate(bytes, purpose);
    data_ = static_cast<std::byte*>(memory_.get());
    gpu->clear(data_, bytes);
    return;
  }
  // calloc leaves large blocks untouched, so each page ends up near the thread that first writes it.
  const bool is_large = bytes >= 2 * kHugePage;
  const std::size_t alignment = is_large ? kHugePage : kCacheLine;
  std::size_t room = bytes + alignment;
  void* start = std::calloc(room, 1);
  if (start == nullptr) throw Error(fmt::format("there is no room for the {} bytes of {}", bytes, purpose));
  memory_ = {start, [](void* owned) { std::free(owned); }};
  data_ = static_cast<std::byte*>(std::align(alignment, bytes, start, room));
  if (is_large) ::madvise(data_, bytes, MADV_HUGEPAGE);
}

void Buffer::read(std::span<std::byte> target) const {
  if (target.empty()) return;
  if (gpu_ != nullptr) return gpu_->download(target, data_);
  std::copy_n(data_, target.size(), target.data());
}

void Buffer::write(std::span<const std::byte> source) const {
  if (gpu_ == nullptr || source.empty()) {
    std::ranges::copy(source, data_);
    return;
  }
  gpu_->upload(data_, source);
  gpu_->wait();
}

void Buffer::reserve(Gpu* gpu, std::size_t bytes, const std::string& purpose) {
  if (bytes <= size_) return;
  *this = Buffer();  // First, so that the two need not fit at once.
  *this = Buffer(gpu, bytes, purpose);
}

}  // namespace sdfuse::core::arrays
