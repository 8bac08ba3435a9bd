#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/emu/abi.h"
#include "runtime/emu/fibers.h"
#include "runtime/emu/memory.h"
#include "runtime/emu/races.h"
#include "runtime/emu/record.h"
#include "runtime/emu/traffic.h"
#include "runtime/random.h"

namespace sdfuse::core::emu {

struct Fault {
  sdfuse_emu::Status status;
  std::string message;
};

/// The kernel's name, if its library exports it.
std::string kernel_name(const void* kernel);

/// Runs launches, block after block and thread after thread in a seeded random order, and checks all that they do.
class KernelRunner {
 public:
  /// `memory`, and `recording` if there is one, must outlive the runner.
  KernelRunner(DeviceMemory& memory, std::uint64_t seed, Recording* recording);

  /// Stops at the first fault.
  std::optional<Fault> run(const sdfuse_emu::Launch& launch);
  bool is_running() const { return launch_ != nullptr; }

  // For the running thread, as in sdfuse_emu::Machine.
  void access(Address address, std::size_t bytes, AccessKind kind, const void* site);
  void subscript_out_of_range(long index);
  void barrier(const void* site);
  unsigned long long exchange(const sdfuse_emu::Exchange& exchange);
  void fence() { races_.fence(); }

 private:
  struct Thread {
    enum class State : std::uint8_t { Ready, AtBarrier, AtExchange, Ended };
    State state = State::Ready;
    const void* barrier_site = nullptr;
    sdfuse_emu::Exchange exchange{};
    unsigned long long received = 0;
  };

  void run_block();
  void run_ready_threads();
  bool can_complete_exchange(unsigned thread) const;
  bool complete_exchanges();
  bool pass_barrier();

  bool is_private_or_constant(Address address, AccessKind kind) const;
  void check_access(Address address, std::size_t bytes, AccessKind kind, const void* site);
  std::optional<Race> find_race(const Shadow& shadow, std::size_t offset, std::size_t bytes, AccessKind kind);
  void report(sdfuse_emu::Status status, const std::string& what);

  DeviceMemory& memory_;
  Recording* recording_;
  Random random_;
  Fibers fibers_;
  RaceDetector races_;
  Shadow shared_shadow_;
  std::optional<TrafficCounter> traffic_;

  const sdfuse_emu::Launch* launch_ = nullptr;
  sdfuse_emu::Module* module_ = nullptr;
  std::vector<Thread> threads_;
  std::vector<unsigned> order_;
  std::uint64_t block_ = 0;
  unsigned thread_ = 0;
  std::optional<Fault> fault_;
};

}  // namespace sdfuse::core::emu
