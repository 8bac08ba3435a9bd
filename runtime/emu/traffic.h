#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "runtime/emu/record.h"

namespace sdfuse::core::emu {

/// Puts the accesses of single threads together again as the requests of warps: the n-th time that lanes pass one load
/// or store since their last barrier, they do so together.
class TrafficCounter {
 public:
  struct Access {
    unsigned thread;
    std::uintptr_t address;  ///< In shared memory, from its start.
    std::size_t bytes;
  };

  void note(const void* site, bool is_shared, const Access& access);
  /// At a barrier, and at the end of a block.
  void add_to(Traffic& traffic);

 private:
  std::map<std::pair<const void*, unsigned>, std::size_t> passes_;  // By site and thread.
  /// By whether it is shared, its site, its warp and its number.
  std::map<std::tuple<bool, const void*, unsigned, std::size_t>, std::vector<Access>> requests_;
};

}  // namespace sdfuse::core::emu
