#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "analysis/target.h"
#include "graph/node.h"
#include "passes/loops/trees.h"

// How to read a program that is scheduled for CUDA.
//
// A kernel is a perfect nest of grid maps, or a pack of such nests with equally many threads per block. Every thread of
// a block runs the innermost grid map's body: it has its own copy of what is Private there, and all copies agree. Block
// maps deal their iterations out to the threads along one axis. Within them an update of a Private scalar from outside
// is a reduction over those threads, and an update of Shared or Global storage is atomic.
namespace sdfuse::core::cuda {

/// The most shared memory that reductions need. It comes before the shared arrays.
constexpr std::int64_t kMostScratchBytes = kTreeRun * 8;

using BlockShape = std::array<int, 3>;
constexpr int thread_count(const BlockShape& shape) { return shape[0] * shape[1] * shape[2]; }
bool fits_device(const BlockShape& shape);
BlockShape block_shape_of(const Body& body);

/// Whether the node updates a Private scalar, which threads must then reduce.
bool is_reduction(const Node& node);

/// Whether it is an atomic update of an argument whose elements are smaller than a word. It must know the argument's
/// extents to stay inside it, while the storage of a transient is padded to whole words.
bool is_narrow_update(const Tasklet& tasklet);
/// The extents that such updates in the kernel need.
std::vector<Expr> extents_for_updates(const Node& kernel);

/// Visits the transients that are declared outside block maps.
void for_each_team_local(const Body& body, const std::function<void(const ContainerPtr&)>& visit);

/// One member of a kernel.
struct KernelLayout {
  std::vector<const Loop*> grid;  ///< Outermost first. Their iterations are numbered along the grid's x.
  BlockShape block = {1, 1, 1};
  std::map<std::string, std::int64_t> shared_offsets;
  std::int64_t shared_bytes = 0;

  const Body& body() const { return grid.back()->body; }
};
KernelLayout layout_of(const Node& grid_map);

}  // namespace sdfuse::core::cuda
