#pragma once

#include <unordered_map>
#include <vector>

#include "analysis/estimate/estimate.h"
#include "graph/program.h"
#include "passes/options.h"

// How a kernel treats data that does not fit the caches. It changes no result, and so is no part of the graph.
namespace sdfuse::core {

/// Elements to ask for before one part of a vector loop, as many as the part has iterations.
struct Prefetch {
  ContainerPtr array;
  Expr offset;  ///< In elements. The loop's index stands for the start of the part. It may be out of bounds.
};

/// A vector loop that runs in parts, between which it talks to memory. A loop that is in rounds of one vector loop
/// already has those as its parts.
struct LoopTraffic {
  std::int64_t part = 0;  ///< The iterations of a part; 0 for a loop in rounds.
  std::vector<Prefetch> prefetches;
  /// Stores of unit stride to arrays that the kernel never reads. They bypass the caches, which saves fetching each
  /// line before it is overwritten.
  std::vector<const Tasklet*> streamed;
};

struct KernelTraffic {
  std::unordered_map<const Loop*, LoopTraffic> loops;
  Expr applies;  ///< Whether the kernel's data exceeds the caches, in terms of the variables around it.
};

KernelTraffic plan_traffic(const Node& kernel, const Estimate& estimate, const Options& options);

}  // namespace sdfuse::core
