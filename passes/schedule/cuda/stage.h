#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "passes/loops/band.h"
#include "passes/schedule/cuda/band.h"

namespace sdfuse::core::cuda {

/// Who runs one iteration of a stage.
enum class Worker : std::uint8_t {
  Thread,
  Team,  ///< A block, or a part of a warp, whose threads share the iterations of the inner maps.
};

/// The work of one kernel, before it is laid out on blocks and threads.
struct KernelWork {
  Band band;  ///< Without loops if there is only one iteration.
  Worker worker = Worker::Thread;
  std::set<std::string> atomic;        ///< The containers whose elements several iterations update.
  std::vector<ContainerPtr> partials;  ///< New transients in which it leaves results for a later stage.
};

/// Whether a team should share the iterations of this node, which is inside a stage.
bool is_worth_sharing(const Node& node);
/// Whether such maps do nearly all of the work.
bool is_mostly_inner_maps(const ScheduleContext& context, const Band& band);
/// Whether threads along inner maps would make more accesses contiguous than along the band.
bool prefers_inner_maps(const ScheduleContext& context, const Band& band);
/// The worker that makes the band's accesses contiguous and keeps the device busy.
Worker best_worker(const ScheduleContext& context, const Band& band);
/// The band as one kernel, with its loops in the best order.
KernelWork stage_of(ScheduleContext& context, Band band, std::set<std::string> atomic = {});

}  // namespace sdfuse::core::cuda
