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

/// What the warps of a launch ask of memory.
struct Traffic {
  std::uint64_t sectors = 0;          ///< Of 32 bytes, that each load or store of global memory touches.
  std::uint64_t least_sectors = 0;    ///< That could hold the same bytes.
  std::uint64_t shared_requests = 0;  ///< Of up to 128 bytes.
  std::uint64_t bank_conflicts = 0;   ///< The further passes that these need.
};

struct LaunchRecord {
  std::string kernel;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  std::size_t shared_bytes;
  std::vector<AccessRecord> accesses;  ///< Each thread's are in its program order.
  Traffic traffic;

  std::uint64_t blocks() const { return std::uint64_t{grid[0]} * grid[1] * grid[2]; }
  std::uint64_t threads() const { return blocks() * block[0] * block[1] * block[2]; }
};

/// What the emulator has run.
struct Recording {
  /// The accesses of this many threads of each block, from thread 0 on, are recorded. Traffic is counted for whole
  /// blocks, if that is at least a warp.
  unsigned traced_threads = 0;
  std::vector<LaunchRecord> launches;
  int captures = 0;
  int graph_launches = 0;
  bool counts_traffic = false;  ///< Also without traced threads.
};

/// A line of headings and one for each launch, with tabs between the columns.
std::string to_table(const Recording& recording);

}  // namespace sdfuse::core::emu
