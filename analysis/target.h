#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "graph/error.h"

// The figures and abilities of each target. Rules ask for these, and never which device it is.

namespace sdfuse::core {

enum class Device : std::uint8_t { Cpu, Cuda };

/// What the rules know of a target and its schedule. Every cost is in bytes of memory traffic that take the same time.
struct Machine {
  double operations_per_byte;  ///< On 8-byte elements; narrower ones are cheaper in proportion.
  double launch_bytes;         ///< The price of a kernel launch or a parallel region.
  double cache_bytes;          ///< What one worker keeps near: in a core's cache, or in a block's shared memory.
  double cached_discount;      ///< The price of a byte that stays that near.
  double parallel_width;       ///< Outer iterations that keep the machine busy.
  double team_count;           ///< Teams that do: about one for each multiprocessor of a large GPU.
  int tile_rows;               ///< The extent of a tile across its unit-stride dimension.
  int tile_columns;            ///< The extent of a tile along it.

  int front_rows;                 ///< The rows that a wavefront spans, or 0 for all.
  int least_front;                ///< Loops shorter than this are better off without one.
  bool launches_statements;       ///< Code outside maps needs a launch of its own to reach the arrays.
  bool spreads_inner_maps;        ///< A team shares an inner map, and a reduction is turned inside out as needed.
  bool caches_any_private_array;  ///< A small private array stays near even if its size is no constant.
};

struct CpuFigures {
  static constexpr std::int64_t kLineBytes = 64;
  static constexpr std::int64_t kVectorBytes = 64;
  static constexpr std::int64_t kCoreCacheBytes = 512 << 10;
  static constexpr std::int64_t kLastCacheBytes = 32 << 20;
};

constexpr Machine machine_of(Device device) {
  if (device == Device::Cuda) {
    return {.operations_per_byte = 5,
            .launch_bytes = 4e6,
            .cache_bytes = 40e3,
            .cached_discount = 0.1,
            .parallel_width = 1024,
            .team_count = 128,
            .tile_rows = 16,
            .tile_columns = 64,
            .front_rows = 0,
            .least_front = 256,
            .launches_statements = true,
            .spreads_inner_maps = true,
            .caches_any_private_array = false};
  }
  return {.operations_per_byte = 2,
          .launch_bytes = 5e4,
          .cache_bytes = CpuFigures::kCoreCacheBytes / 2.0,
          .cached_discount = 0.1,
          .parallel_width = 64,
          .team_count = 1,
          .tile_rows = 16,
          .tile_columns = 256,
          .front_rows = 8,
          .least_front = 32,
          .launches_statements = false,
          .spreads_inner_maps = false,
          .caches_any_private_array = true};
}

/// What NVIDIA's GPUs allow a launch. Sizes are in bytes. The static members hold for every architecture listed.
struct GpuLimits {
  static constexpr int kWarpSize = 32;
  static constexpr int kWidestAccess = 16;  ///< Of one thread.
  static constexpr int kSectorBytes = 32;   ///< What a warp's access moves at least.
  static constexpr int kThreadsPerBlock = 1024;
  static constexpr std::array<int, 3> kBlock = {1024, 1024, 64};
  static constexpr std::array<std::int64_t, 3> kGrid = {2147483647, 65535, 65535};
  static constexpr int kRegistersPerThread = 255;
  static constexpr int kRegistersPerSm = 65536;
  static constexpr int kParameterBytes = 32764;
  static constexpr int kSharedWithoutOptIn = 48 * 1024;
  static constexpr int kReservedShared = 1024;  ///< The system's part of each block's shared memory, from sm_80 on.
  static constexpr int kSharedGranule = 128;

  int sm;  ///< 90 for sm_90.
  int shared_per_sm;
  int threads_per_sm;
  int blocks_per_sm;

  constexpr int reserved_shared() const { return sm >= 80 ? kReservedShared : 0; }
  constexpr int shared_granule() const { return sm >= 80 ? kSharedGranule : 2 * kSharedGranule; }
  /// The most that a kernel can opt in to.
  constexpr int shared_per_block() const { return shared_per_sm - reserved_shared(); }
};

/// All that the CUDA Toolkits 12 and 13 know, from Turing on.
inline constexpr auto kGpuLimits = std::to_array<GpuLimits>({{75, 64 * 1024, 1024, 16},
                                                             {80, 164 * 1024, 2048, 32},
                                                             {86, 100 * 1024, 1536, 16},
                                                             {87, 164 * 1024, 1536, 16},
                                                             {88, 100 * 1024, 1536, 16},
                                                             {89, 100 * 1024, 1536, 24},
                                                             {90, 228 * 1024, 2048, 32},
                                                             {100, 228 * 1024, 2048, 32},
                                                             {101, 228 * 1024, 1536, 24},
                                                             {103, 228 * 1024, 2048, 32},
                                                             {110, 228 * 1024, 1536, 24},
                                                             {120, 100 * 1024, 1536, 24},
                                                             {121, 100 * 1024, 1536, 24}});

/// For a name such as `sm_90`, `sm_90a` or `sm_100f`. Throws Error for an architecture that is not listed.
inline const GpuLimits& gpu_limits(std::string_view arch) {
  std::string known;
  for (const GpuLimits& limits : kGpuLimits) {
    const std::string name = "sm_" + std::to_string(limits.sm);
    if (arch == name || (limits.sm >= 90 && arch == name + "a") || (limits.sm >= 100 && arch == name + "f"))
      return limits;
    known += (known.empty() ? "" : ", ") + name;
  }
  throw Error("the architecture '" + std::string(arch) + "' is not supported; use one of " + known);
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t granule) {
  return (value + granule - 1) / granule * granule;
}

/// The warps that one multiprocessor's registers hold. Each of its four parts hands them out 256 at a time.
constexpr int warps_by_registers(int registers) {
  const auto per_warp = round_up(GpuLimits::kWarpSize * std::max(1, registers), 256);
  return static_cast<int>(GpuLimits::kRegistersPerSm / per_warp / 4 * 4);
}

/// The largest block that a kernel with this many registers per thread can launch.
constexpr int max_threads_by_registers(int registers) {
  return std::min(GpuLimits::kThreadsPerBlock, GpuLimits::kWarpSize * warps_by_registers(registers));
}

/// What one block of a launch needs.
struct BlockDemand {
  int threads = 0;
  int registers = 32;       ///< Per thread.
  std::int64_t shared = 0;  ///< Static and dynamic, without the reserved bytes.
};

/// How many such blocks one multiprocessor runs at once; 0 if the launch would fail.
constexpr int resident_blocks(const GpuLimits& limits, const BlockDemand& block) {
  if (block.threads < 1 || block.threads > GpuLimits::kThreadsPerBlock) return 0;
  if (block.registers > GpuLimits::kRegistersPerThread) return 0;
  const int warps = (block.threads + GpuLimits::kWarpSize - 1) / GpuLimits::kWarpSize;
  const auto shared =
      round_up(std::max<std::int64_t>(1, block.shared + limits.reserved_shared()), limits.shared_granule());
  return std::min({limits.blocks_per_sm, limits.threads_per_sm / GpuLimits::kWarpSize / warps,
                   warps_by_registers(block.registers) / warps, static_cast<int>(limits.shared_per_sm / shared)});
}

/// The second argument of `__launch_bounds__` that keeps a block of `threads` within so many registers for each thread,
/// or else as near as a full multiprocessor does.
constexpr int blocks_for_register_cap(const GpuLimits& limits, int threads, int registers) {
  const int most = resident_blocks(limits, {threads, 1, 0});
  return std::min(most, resident_blocks(limits, {threads, registers / 8 * 8 + 1, 0}) + 1);
}

/// The share of a multiprocessor's threads that such blocks keep resident, from 0 to 1.
constexpr double occupancy(const GpuLimits& limits, const BlockDemand& block) {
  const auto threads = resident_blocks(limits, block) * round_up(block.threads, GpuLimits::kWarpSize);
  return static_cast<double>(threads) / limits.threads_per_sm;
}

}  // namespace sdfuse::core
