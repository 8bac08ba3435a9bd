#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "passes/schedule/cuda/band.h"
#include "passes/schedule/cuda/kernel.h"

namespace sdfuse::core::cuda {

struct Team {
  BlockShape shape;
  std::int64_t shared_bytes = 0;  ///< The most that its arrays may take; the rest go to the workspace.
  bool as_written = false;        ///< Only the maps that are marked `block` are shared.
};

/// Makes of one iteration's body what all threads of a team run: inner maps become block maps, statements that write
/// memory are left to one thread, barriers go between them, and what is declared outside block maps gets a space.
Body for_team(ScheduleContext& context, const Body& body, const Team& team, const std::set<std::string>& atomic);

/// A block map in which only the first thread has an iteration.
Body for_first_thread(ScheduleContext& context, const Origin& origin, int width, Body body);

}  // namespace sdfuse::core::cuda
