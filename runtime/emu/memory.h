#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "runtime/emu/abi.h"

namespace sdfuse::core::emu {

using Address = std::uintptr_t;
using sdfuse_emu::AccessKind;

/// Fills fresh memory: NaN as a float, -1 as an integer.
inline constexpr unsigned char kPoison = 0xff;

/// Zeroed pages that cost nothing until they are touched. Throws std::bad_alloc.
class Pages {
 public:
  explicit Pages(std::size_t bytes);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  std::byte* data_;
  std::size_t size_;
};

/// Who made an access, and when. Time moves on with each block, barrier and __syncwarp; 0 means never.
struct Stamp {
  std::uint64_t time : 52;
  std::uint64_t thread : 10;
  std::uint64_t atomic : 1;
  std::uint64_t others : 1;  ///< Further threads have read since, unordered with this one.
};

/// The accesses to one word that a later one could race with.
struct History {
  Stamp write;
  Stamp read;
};

/// The histories of a stretch of memory.
class Shadow {
 public:
  explicit Shadow(std::size_t bytes);

  /// Narrow accesses are followed per byte, the others per word, and the two apart from each other.
  static constexpr std::size_t kWord = 4;
  History& at(std::size_t offset, bool narrow) const {
    return reinterpret_cast<History*>(pages_.data())[narrow ? words_ + offset : offset / kWord];
  }

 private:
  std::size_t words_;
  Pages pages_;
};

/// One result of cudaMalloc, between two wide margins that belong to nothing.
class Allocation {
 public:
  static constexpr std::size_t kMargin = std::size_t{1} << 24;

  Allocation(int number, std::size_t bytes);

  int number() const { return number_; }
  std::byte* data() const { return pages_.data() + kMargin; }
  const Shadow& shadow() const { return shadow_; }
  std::int64_t offset_of(Address address) const { return address - reinterpret_cast<Address>(data()); }
  bool holds(Address address, std::size_t bytes) const {
    return bytes <= size_ && static_cast<std::size_t>(offset_of(address)) <= size_ - bytes;
  }
  bool surrounds(Address address) const { return address - reinterpret_cast<Address>(pages_.data()) < pages_.size(); }
  /// Such as `byte 96 of 'a' (96 bytes)`.
  std::string place_of(Address address) const;
  void set_name(std::string name) { name_ = std::move(name); }
  const std::string& name() const { return name_; }

 private:
  int number_;
  std::string name_;
  std::size_t size_;
  Pages pages_;
  Shadow shadow_;
};

class DeviceMemory {
 public:
  void* allocate(std::size_t bytes);
  /// False if `address` is not the start of an allocation.
  bool release(void* address);
  /// The allocation that has `address` inside it or in a margin.
  Allocation* around(Address address);
  bool holds(const void* address, std::size_t bytes);

 private:
  std::map<Address, Allocation> by_end_;  ///< By the end of the upper margin.
  int made_ = 0;
};

}  // namespace sdfuse::core::emu
