#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace sdfuse::core::emu {

/// One access of a thread to global memory.
struct AccessRecord {
  std::uint64_t block;  ///< x + gridDim.x * (y + gridDim.y * z)
  unsigned thread;      ///< Likewise, within the block.
  std::size_t site;     ///< Equal for the executions of one load or store in the source.
  int allocation;       ///< Allocations count from 1.
  std::int64_t offset;  ///< In bytes, from the start of the allocation.
  std::size_t bytes;
  bool writes;
};

struct LaunchRecord {
  std::string kernel;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  std::size_t shared_bytes;
  std::vector<AccessRecord> accesses;  ///< Each thread's are in its program order.

  std::uint64_t threads() const { return std::uint64_t{grid[0]} * grid[1] * grid[2] * block[0] * block[1] * block[2]; }
};

/// What the emulator has run.
struct Recording {
  /// The accesses of this many threads of each block, from thread 0 on, are recorded.
  unsigned traced_threads = 0;
  std::vector<LaunchRecord> launches;
  int captures = 0;
  int graph_launches = 0;
};

}  // namespace sdfuse::core::emu
