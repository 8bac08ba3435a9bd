#pragma once

#include <cstddef>
#include <memory>

#include "runtime/emu/memory.h"

namespace sdfuse::core::emu {

/// The threads of a block, as fibers on the calling thread. A fiber holds a stack only until it ends, so a kernel
/// without barriers runs on one stack, which stays in the cache.
class Fibers {
 public:
  using Function = void (*)(const void*);

  Fibers();
  Fibers(const Fibers&) = delete;
  Fibers& operator=(const Fibers&) = delete;
  ~Fibers();

  /// Runs a fiber until it yields or ends, and returns whether it ended. One that is not under way starts `function`.
  bool run(unsigned fiber, Function function, const void* argument);
  /// From inside a fiber: returns from run().
  void yield();
  /// Forgets the fibers under way. Their stacks are not unwound, so they must own nothing.
  void abandon();
  bool is_on_running_stack(Address address) const { return address - running_stack_ < kStackBytes; }

 private:
  /// CUDA gives a thread at most 512 KiB.
  static constexpr std::size_t kStackBytes = std::size_t{640} << 10;
  struct State;

  std::unique_ptr<State> state_;
  Address running_stack_ = 0;
};

}  // namespace sdfuse::core::emu
