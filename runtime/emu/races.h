#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "runtime/emu/memory.h"

namespace sdfuse::core::emu {

/// The earlier of two accesses that nothing orders, of which one writes.
struct Race {
  bool wrote;
  bool in_other_block;
  std::optional<unsigned> thread;
};

/// Finds races from the order that CUDA promises, so it does not matter in which order the threads happen to run.
/// Blocks must run one after another.
class RaceDetector {
 public:
  void start_launch() { launch_start_ = ++now_; }
  void start_block();
  void pass_barrier() { barrier_ = ++now_; }
  void pass_warp_sync(unsigned warp) { warp_sync_[warp] = ++now_; }
  void fence() { fenced_ = true; }

  /// Records the access in `history`.
  std::optional<Race> check(History& history, unsigned thread, AccessKind kind, bool is_shared);

 private:
  /// Whether nothing orders a thread other than the stamp's own after it.
  bool is_recent(const Stamp& stamp, unsigned thread, bool is_shared) const;

  std::uint64_t now_ = 0;
  std::uint64_t launch_start_ = 0;
  std::uint64_t block_start_ = 0;
  std::uint64_t barrier_ = 0;
  std::array<std::uint64_t, 32> warp_sync_{};
  bool fenced_ = false;
  /// A fence and then an atomic: the block takes a ticket, and is trusted to have waited its turn.
  bool has_ticket_ = false;
};

}  // namespace sdfuse::core::emu
