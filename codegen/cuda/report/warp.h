#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "codegen/cuda/report/sampled.h"

namespace sdfuse::core::cuda {

/// One access to global memory by a whole warp.
struct AccessSample {
  Expr memlet;
  const Node* node = nullptr;
  bool writes = false;
  Certainty certainty = Certainty::Exact;  ///< Of its addresses. The figures below hold up to Guessed.
  double repeats = 0;                      ///< In one thread.
  std::int64_t sectors = 0;
  std::int64_t least_sectors = 0;  ///< That could hold its bytes.
  double misaligned_sectors = 0;   ///< What rows that start within a sector add to that, on average.
  std::int64_t bytes_apart = 0;    ///< The usual distance between neighbouring threads.
  std::size_t contiguous_dimension = 0;
  bool threads_move_along_it = false;
  std::set<std::string> indices_along_it;  ///< The loop indices from which that subscript is computed.
};

/// A loop of which a thread runs several iterations.
struct LoopSample {
  const Node* node = nullptr;
  double trips = 0;        ///< Of one thread, with those of the batches or tiles that were cut from it.
  double statements = 0;   ///< All that a thread runs in it, during one launch.
  double workers = 0;      ///< The threads of the launch that do different work in it.
  bool is_shared = false;  ///< It is a block map, or one thread's passes over one.
};

struct WarpSample {
  std::vector<AccessSample> accesses;
  std::vector<LoopSample> loops;  ///< Outer ones first.
  double statements = 0;          ///< That a thread runs.
  double operations = 0;          ///< Of all threads, in additions, without their index arithmetic.
  double costly_operations = 0;   ///< The part of that in divisions, roots and math functions.
  double shared_accesses = 0;     ///< The part that goes to shared memory.
  double workers = 0;             ///< The most threads that do different work anywhere.
  bool has_guessed_trips = false;
};

/// Follows the first warp of the middle block through one member of a kernel, with every loop in its middle iteration.
/// `values` are the host's at the launch.
WarpSample sample_warp(const Node& member, SampledValues values, const Estimate& estimate);

}  // namespace sdfuse::core::cuda
