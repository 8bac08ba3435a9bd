#pragma once

#include <cstdint>

namespace sdfuse::core {

enum class Device : std::uint8_t { Cpu, Cuda };

/// What the cost model knows of a target. Every cost is in bytes of memory traffic that take the same time.
struct Machine {
  double operations_per_byte;  ///< On 8-byte elements; narrower ones are cheaper in proportion.
  double launch_bytes;         ///< The price of a kernel launch or a parallel region.
  double cache_bytes;          ///< What one worker keeps near: a core's cache, or a block's shared memory.
  double cached_discount;      ///< The price of a byte that stays that near.
  double parallel_width;       ///< Outer iterations that keep the machine busy.
  int tile_rows;               ///< The extent of a tile across its unit-stride dimension.
  int tile_columns;            ///< The extent of a tile along it.
};

constexpr Machine machine_of(Device device) {
  if (device == Device::Cuda) return {5.0, 4e6, 40e3, 0.1, 1024, 16, 64};
  return {2.0, 5e4, 256e3, 0.1, 64, 16, 256};
}

}  // namespace sdfuse::core
