#include "runtime/emu/kernel_runner.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <boost/core/demangle.hpp>
#include <cstring>
#include <numeric>
#include <utility>

#include "analysis/target.h"

namespace sdfuse::core::emu {
namespace {

using sdfuse_emu::Dim;

constexpr unsigned kWarp = GpuLimits::kWarpSize;
constexpr std::size_t kWidestAccess = 16;

std::uint64_t volume(const Dim& dim) { return std::uint64_t{dim.x} * dim.y * dim.z; }

Dim position_of(std::uint64_t number, const Dim& extent) {
  return {static_cast<unsigned>(number % extent.x), static_cast<unsigned>(number / extent.x % extent.y),
          static_cast<unsigned>(number / extent.x / extent.y)};
}

std::string to_string(const Dim& dim) { return fmt::format("({}, {}, {})", dim.x, dim.y, dim.z); }

bool lies_in(Address address, const void* begin, std::size_t bytes) {
  return address - reinterpret_cast<Address>(begin) < bytes;
}

std::string describe(const Race& race, const Dim& block) {
  const std::string_view access = race.wrote ? "write" : "read";
  if (race.in_other_block) return fmt::format("races with a {} by another block", access);
  const std::string other = race.thread ? "thread " + to_string(position_of(*race.thread, block)) : "another thread";
  return fmt::format("races with a {} by {}, with no barrier between", access, other);
}

}  // namespace

std::string kernel_name(const void* kernel) {
  Dl_info info{};
  if (::dladdr(kernel, &info) == 0 || info.dli_saddr != kernel) return "<unnamed>";
  const std::string name = std::string_view(info.dli_sname).starts_with("_Z") ? boost::core::demangle(info.dli_sname)
                                                                              : std::string(info.dli_sname);
  return name.substr(0, name.find('('));
}

KernelRunner::KernelRunner(DeviceMemory& memory, std::uint64_t seed, Recording* recording)
    : memory_(memory), recording_(recording), random_(seed), shared_shadow_(sdfuse_emu::kSharedCapacity) {}

std::optional<Fault> KernelRunner::run(const sdfuse_emu::Launch& launch) {
  if (recording_) {
    const auto [grid, block] = std::pair(launch.grid, launch.block);
    recording_->launches.push_back({kernel_name(launch.kernel),
                                    {grid.x, grid.y, grid.z},
                                    {block.x, block.y, block.z},
                                    launch.shared_bytes,
                                    {},
                                    {}});
    traffic_.reset();
    if (recording_->counts_traffic || recording_->traced_threads >= kWarp) traffic_.emplace();
  }
  order_.resize(volume(launch.block));
  std::iota(order_.begin(), order_.end(), 0);
  launch_ = &launch;
  module_ = launch.module();
  *module_->grid_dim = launch.grid;
  *module_->block_dim = launch.block;
  races_.start_launch();

  // A step that is coprime to the count visits every block, and needs no list of them.
  const std::uint64_t blocks = volume(launch.grid);
  std::uint64_t step = 1 + random_.below(blocks);
  while (std::gcd(step, blocks) != 1) --step;
  block_ = random_.below(blocks);
  try {
    for (std::uint64_t done = 0; done < blocks && !fault_; ++done, block_ = (block_ + step) % blocks) run_block();
  } catch (const std::bad_alloc&) {
    fault_ = {sdfuse_emu::kOutOfMemory, "out of memory"};
  }
  if (fault_) fibers_.abandon();
  launch_ = nullptr;
  return std::exchange(fault_, std::nullopt);
}

void KernelRunner::run_block() {
  *module_->block_index = position_of(block_, launch_->grid);
  std::memset(module_->shared, kPoison, launch_->shared_bytes);
  threads_.assign(order_.size(), {});
  races_.start_block();
  do {
    run_ready_threads();
  } while (!fault_ && (complete_exchanges() || pass_barrier()));
}

void KernelRunner::run_ready_threads() {
  for (std::size_t left = order_.size(); left > 0 && !fault_; --left) {
    std::swap(order_[left - 1], order_[random_.below(left)]);
    thread_ = order_[left - 1];
    if (threads_[thread_].state != Thread::State::Ready) continue;
    *module_->thread_index = position_of(thread_, launch_->block);
    if (fibers_.run(thread_, launch_->invoke, launch_->closure)) threads_[thread_].state = Thread::State::Ended;
  }
}

/// Whether each thread of the mask has ended or waits with the same mask.
bool KernelRunner::can_complete_exchange(unsigned thread) const {
  const unsigned mask = threads_[thread].exchange.mask;
  const unsigned first = thread / kWarp * kWarp;
  for (unsigned lane = 0; lane < kWarp && first + lane < threads_.size(); ++lane) {
    const Thread& other = threads_[first + lane];
    if ((mask >> lane & 1U) == 0 || other.state == Thread::State::Ended) continue;
    if (other.state != Thread::State::AtExchange || other.exchange.mask != mask) return false;
  }
  return true;
}

bool KernelRunner::complete_exchanges() {
  bool any = false;
  for (unsigned leader = 0; leader < threads_.size(); ++leader) {
    if (threads_[leader].state != Thread::State::AtExchange || !can_complete_exchange(leader)) continue;
    const unsigned first = leader / kWarp * kWarp;
    const unsigned mask = threads_[leader].exchange.mask;
    const auto takes_part = [&](unsigned lane) {
      return lane < kWarp && (mask >> lane & 1U) != 0 && first + lane < threads_.size() &&
             threads_[first + lane].state != Thread::State::Ended;
    };
    for (unsigned lane = 0; lane < kWarp; ++lane) {
      if (!takes_part(lane)) continue;
      Thread& thread = threads_[first + lane];
      const auto source = static_cast<unsigned>(thread.exchange.source_lane);
      thread.received = takes_part(source) ? threads_[first + source].exchange.value : ~0ULL;
      thread.state = Thread::State::Ready;
    }
    if (threads_[leader].exchange.source_lane < 0) races_.pass_warp_sync(leader / kWarp);
    any = true;
  }
  return any;
}

/// False once the block has ended or is stuck.
bool KernelRunner::pass_barrier() {
  if (traffic_) traffic_->add_to(recording_->launches.back().traffic);
  const auto waiting = std::ranges::find_if(threads_, [](const Thread& t) { return t.state != Thread::State::Ended; });
  if (waiting == threads_.end()) return false;
  const auto absent = std::ranges::find_if(threads_, [&](const Thread& thread) {
    return thread.state != Thread::State::AtBarrier || thread.barrier_site != waiting->barrier_site;
  });
  if (absent != threads_.end()) {
    thread_ = static_cast<unsigned>(absent - threads_.begin());
    report(sdfuse_emu::kLaunchFailure, absent->state == Thread::State::AtExchange
                                           ? "waits in a warp operation for threads that never reach it"
                                           : "does not reach the barrier at which others of its block wait");
    return false;
  }
  races_.pass_barrier();
  for (Thread& thread : threads_) thread.state = Thread::State::Ready;
  return true;
}

void KernelRunner::barrier(const void* site) {
  threads_[thread_].state = Thread::State::AtBarrier;
  threads_[thread_].barrier_site = site;
  fibers_.yield();
}

unsigned long long KernelRunner::exchange(const sdfuse_emu::Exchange& exchange) {
  if ((exchange.mask >> thread_ % kWarp & 1U) == 0) {
    report(sdfuse_emu::kLaunchFailure, "is not in the mask of its own warp operation");
  }
  threads_[thread_].state = Thread::State::AtExchange;
  threads_[thread_].exchange = exchange;
  fibers_.yield();
  return threads_[thread_].received;
}

void KernelRunner::subscript_out_of_range(long index) {
  report(sdfuse_emu::kIllegalAddress, fmt::format("subscript {} of a private array is out of bounds", index));
  fibers_.yield();
}

void KernelRunner::access(Address address, std::size_t bytes, AccessKind kind, const void* site) {
  if (is_private_or_constant(address, kind)) return;
  try {
    check_access(address, bytes, kind, site);
  } catch (const std::bad_alloc&) {
    fault_ = {sdfuse_emu::kOutOfMemory, "out of memory"};
  }
  if (fault_) fibers_.yield();  // For good, so the access never happens.
}

bool KernelRunner::is_private_or_constant(Address address, AccessKind kind) const {
  if (fibers_.is_on_running_stack(address)) return true;
  const sdfuse_emu::Module& module = *module_;
  const bool is_in_image = lies_in(address, module.image_begin, module.image_end - module.image_begin);
  if (kind == AccessKind::Atomic) return is_in_image;  // A lock.
  return kind == AccessKind::Read &&
         (lies_in(address, module.thread_index, sizeof(Dim)) || lies_in(address, module.block_index, sizeof(Dim)) ||
          lies_in(address, module.block_dim, sizeof(Dim)) || lies_in(address, module.grid_dim, sizeof(Dim)) ||
          is_in_image || lies_in(address, launch_->closure, launch_->closure_bytes));
}

void KernelRunner::check_access(Address address, std::size_t bytes, AccessKind kind, const void* site) {
  const Allocation* global = memory_.around(address);
  const std::int64_t offset = global ? global->offset_of(address)
                                     : static_cast<std::int64_t>(address - std::bit_cast<Address>(module_->shared));
  const auto refuse = [&](sdfuse_emu::Status status, std::string_view problem) {
    const bool near_shared = std::cmp_less(std::abs(offset), sdfuse_emu::kSharedCapacity);
    const std::string place = global ? global->place_of(address)
                              : near_shared
                                  ? fmt::format("byte {} of shared memory ({} bytes)", offset, launch_->shared_bytes)
                                  : "an address that is not on the device";
    const std::string_view verb = kind == AccessKind::Read ? "read" : "write";
    report(status, fmt::format("the {} of {} bytes at {} {}", verb, bytes, place, problem));
  };

  const bool fits = global ? global->holds(address, bytes)
                           : offset >= 0 && static_cast<std::size_t>(offset) + bytes <= launch_->shared_bytes;
  if (!fits) return refuse(sdfuse_emu::kIllegalAddress, "is out of bounds");
  if (bytes <= kWidestAccess && std::has_single_bit(bytes) && address % bytes != 0) {
    return refuse(sdfuse_emu::kIllegalAddress, "is misaligned");
  }
  if (const auto race = find_race(global ? global->shadow() : shared_shadow_, offset, bytes, kind)) {
    return refuse(sdfuse_emu::kLaunchFailure, describe(*race, launch_->block));
  }
  if (traffic_)
    traffic_->note(site, global == nullptr, {thread_, global ? address : static_cast<Address>(offset), bytes});
  if (global && recording_ && thread_ < recording_->traced_threads) {
    const auto code_offset = static_cast<std::size_t>(static_cast<const char*>(site) - module_->image_begin);
    recording_->launches.back().accesses.push_back(
        {block_, thread_, code_offset, global->number(), offset, bytes, kind != AccessKind::Read});
  }
}

std::optional<Race> KernelRunner::find_race(const Shadow& shadow, std::size_t offset, std::size_t bytes,
                                            AccessKind kind) {
  const bool narrow = (offset | bytes) % Shadow::kWord != 0;
  for (std::size_t at = offset; at < offset + bytes; at += narrow ? 1 : Shadow::kWord) {
    if (const auto race = races_.check(shadow.at(at, narrow), thread_, kind, &shadow == &shared_shadow_)) return race;
  }
  return std::nullopt;
}

void KernelRunner::report(sdfuse_emu::Status status, const std::string& what) {
  fault_ = {status,
            fmt::format("kernel {}, block {}, thread {}: {}", kernel_name(launch_->kernel),
                        to_string(*module_->block_index), to_string(position_of(thread_, launch_->block)), what)};
}

}  // namespace sdfuse::core::emu
