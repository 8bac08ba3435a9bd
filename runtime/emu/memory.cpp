#include "runtime/emu/memory.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <cstring>
#include <new>

namespace sdfuse::core::emu {
namespace {

constexpr std::size_t kLargestAllocation = std::size_t{1} << 36;

}  // namespace

Pages::Pages(std::size_t bytes) : size_(bytes) {
  void* mapped = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  data_ = static_cast<std::byte*>(mapped);
}

Pages::~Pages() { ::munmap(data_, size_); }

Shadow::Shadow(std::size_t bytes) : words_(bytes / kWord + 1), pages_((words_ + bytes) * sizeof(History)) {}

Allocation::Allocation(int number, std::size_t bytes)
    : number_(number),
      name_(fmt::format("allocation {}", number)),
      size_(bytes),
      pages_(bytes + 2 * kMargin),
      shadow_(bytes) {
  std::memset(data(), kPoison, bytes);
}

std::string Allocation::place_of(Address address) const {
  return fmt::format("byte {} of {} ({} bytes)", offset_of(address), name_, size_);
}

void* DeviceMemory::allocate(std::size_t bytes) {
  if (bytes > kLargestAllocation) throw std::bad_alloc();
  // The key is known only once the allocation is made.
  auto node = by_end_.extract(by_end_.try_emplace(0, ++made_, bytes).first);
  std::byte* data = node.mapped().data();
  node.key() = reinterpret_cast<Address>(data + bytes + Allocation::kMargin);
  by_end_.insert(std::move(node));
  return data;
}

bool DeviceMemory::release(void* address) {
  const auto found = by_end_.upper_bound(reinterpret_cast<Address>(address));
  if (found == by_end_.end() || found->second.data() != address) return false;
  by_end_.erase(found);
  return true;
}

Allocation* DeviceMemory::around(Address address) {
  const auto found = by_end_.upper_bound(address);
  return found != by_end_.end() && found->second.surrounds(address) ? &found->second : nullptr;
}

bool DeviceMemory::holds(const void* address, std::size_t bytes) {
  const Allocation* allocation = around(reinterpret_cast<Address>(address));
  return allocation != nullptr && allocation->holds(reinterpret_cast<Address>(address), bytes);
}

}  // namespace sdfuse::core::emu
