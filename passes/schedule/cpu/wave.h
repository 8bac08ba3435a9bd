#pragma once

#include <map>
#include <optional>
#include <span>

#include "passes/schedule/context.h"

// Maps that exchange rows a bounded distance apart cannot fuse and stay parallel. A wave cuts their rows into chunks,
// and in each runs a map a few rows behind the one before, while those rows are in cache. What lies within reach of a
// neighbouring chunk waits for a second, short pass over the seams.
namespace sdfuse::core::cpu {

/// One map of a wave. Its iteration `i` is in row `i + offset`, and rows are taken in blocks of equal height.
struct WaveStage {
  NodePtr map;  ///< Of unit step.
  std::int64_t offset = 0;
  std::int64_t inset = 0;  ///< The blocks at the start of a chunk that need something from the chunk before.
  std::int64_t lag = 0;    ///< The blocks that it runs behind the front, and so leaves at the end of a chunk.

  const Loop& loop() const { return *map->as<Loop>(); }
};

struct WavePlan {
  std::vector<WaveStage> stages;
  std::int64_t height = 1;        ///< The rows of a block.
  std::size_t length = 0;         ///< The nodes of the sequence that it replaces.
  std::vector<NodePtr> apart;     ///< The stages as nodes that run one after the other.
  std::vector<NodePtr> deferred;  ///< What is no stage. It may follow the wave.
  std::vector<NodePtr> ends;  ///< Those of the deferred that are the rows at which a stage's subscripts wrap around.

  Expr first_row() const;
  Expr blocks() const;
  std::int64_t shortest_chunk() const;  ///< In blocks.
};

/// The longest wave that starts with the first of `nodes`, if it has several stages.
std::optional<WavePlan> plan_wave(std::span<const NodePtr> nodes, const Place& place, ScheduleContext& context);

struct Wave {
  Body prologue;
  Expr pays;  ///< Unless it holds after the prologue, the stages must run as they were.
  NodePtr chunks;
  NodePtr seams;  ///< Null if the stages need nothing from other rows.
  std::vector<NodePtr> deferred;
  std::map<std::string, ContainerPtr> resized;  ///< The transients that are rings if the wave pays.
  Sizes typical;                                ///< Likely values of the new scalars.
};

/// Nothing if the hints say that the sizes are too small. `users` counts the nodes that use each transient of the
/// sequence. One that only stages use keeps its rows in a ring.
std::optional<Wave> make_wave(const WavePlan& plan, const std::map<std::string, int>& users, const Place& place,
                              ScheduleContext& context);

/// The node with its loop of the longest jumps outermost, if it is a map that can run row by row.
NodePtr as_rows(const NodePtr& node, const Place& place, ScheduleContext& context);

}  // namespace sdfuse::core::cpu
