#pragma once

#include <optional>

#include "analysis/updates.h"
#include "passes/schedule/cpu/updates.h"

namespace sdfuse::core::cpu {

/// A contended map, cut into chunks with private partial results that are then combined in a fixed order. The number of
/// chunks follows from the sizes alone, so the result does not depend on the number of threads.
struct Chunked {
  Body prologue;   ///< Declares the partial results, and counts the chunks.
  Expr count;      ///< The scalar that holds their number.
  NodePtr chunks;  ///< A map without contention.
  Body combine;
  Sizes typical;  ///< Likely values of the new scalars.
  /// If the partial results are arrays, they exist only for a count above 1. Otherwise the original map must run.
  bool needs_several = false;
};

/// How many chunks the map would get at the likely sizes: more work per partial result pays for more of them.
std::int64_t likely_chunks(const NodePtr& map, const std::vector<Reduction>& reductions, const Place& place,
                           const MemoryBudget& budget);

/// `map` has a step of one, and `reductions` are its own.
Chunked in_chunks(const NodePtr& map, const std::vector<Reduction>& reductions, const Place& place,
                  ScheduleContext& context);

}  // namespace sdfuse::core::cpu
