#include "runtime/emu/fibers.h"

#include <sys/mman.h>

#include <array>
#include <boost/context/fiber.hpp>
#include <deque>
#include <vector>

#include "analysis/target.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace sdfuse::core::emu {
namespace {

namespace context = boost::context;

constexpr std::size_t kGuardBytes = std::size_t{64} << 10;

/// Lends a fiber a stack that stays the caller's.
struct LentStack {
  context::stack_context stack;
  context::stack_context allocate() const { return stack; }
  void deallocate(context::stack_context& /*stack*/) const {}
};

}  // namespace

struct Fibers::State {
  struct Slot {
    context::fiber fiber;
    std::byte* stack = nullptr;
  };

  std::byte* take_stack() {
    if (free_stacks.empty()) {
      const Pages& pages = stacks.emplace_back(kGuardBytes + kStackBytes);
      ::mprotect(pages.data(), kGuardBytes, PROT_NONE);
      return pages.data() + kGuardBytes;
    }
    std::byte* stack = free_stacks.back();
    free_stacks.pop_back();
    return stack;
  }

  void return_stack(std::byte* stack) {
    ASAN_UNPOISON_MEMORY_REGION(stack, kStackBytes);  // A fiber's last frames never return.
    free_stacks.push_back(stack);
  }

  std::deque<Pages> stacks;
  std::vector<std::byte*> free_stacks;
  std::array<Slot, GpuLimits::kThreadsPerBlock> slots;
  context::fiber caller;
};

Fibers::Fibers() : state_(std::make_unique<State>()) { state_->free_stacks.reserve(GpuLimits::kThreadsPerBlock); }

Fibers::~Fibers() { abandon(); }

bool Fibers::run(unsigned fiber, Function function, const void* argument) {
  State::Slot& slot = state_->slots[fiber];
  if (!slot.fiber) {
    slot.stack = state_->take_stack();
    LentStack lent;
    lent.stack.size = kStackBytes;
    lent.stack.sp = slot.stack + kStackBytes;
    slot.fiber = context::fiber(std::allocator_arg, lent, [this, function, argument](context::fiber&& caller) {
      state_->caller = std::move(caller);
      function(argument);
      return std::move(state_->caller);
    });
  }
  running_stack_ = reinterpret_cast<Address>(slot.stack);
  slot.fiber = std::move(slot.fiber).resume();
  if (slot.fiber) return false;
  state_->return_stack(slot.stack);
  return true;
}

void Fibers::yield() { state_->caller = std::move(state_->caller).resume(); }

void Fibers::abandon() {
  for (State::Slot& slot : state_->slots) {
    if (!slot.fiber) continue;
    std::construct_at(&slot.fiber);  // The destructor would throw an exception through the kernel.
    state_->return_stack(slot.stack);
  }
}

}  // namespace sdfuse::core::emu
