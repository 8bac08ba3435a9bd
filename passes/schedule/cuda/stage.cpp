#include "passes/schedule/cuda/stage.h"

#include <algorithm>

#include "analysis/bounds/symbolic.h"
#include "analysis/estimate/prices.h"
#include "graph/kinds.h"
#include "passes/loops/band.h"
#include "passes/schedule/cuda/kernel.h"
#include "passes/tuning.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

struct InnerMaps {
  double contiguity = 0;
  double work = 0;
  bool are_short = true;  ///< Each has the same few iterations for all workers, and they are no part of a tile.
};

void survey(const ScheduleContext& context, const Body& body, double repeats, InnerMaps& maps, bool is_counted) {
  for (const NodePtr& node : body.nodes) {
    const auto* loop = node->as<Loop>();
    const bool is_shared = is_worth_sharing(*node);
    if (is_shared && !is_counted) maps.work += repeats * context.estimate().total(*node, own_statements);
    const double inner_repeats = loop != nullptr ? repeats * context.estimate().trips(*loop) : repeats;
    if (is_shared) {
      maps.are_short &= !is_counted && loop->step == 1 && context.is_size(loop->begin) && context.is_size(loop->end) &&
                        context.estimate().trips(*loop) <= tuning::kLongestSweptRow;
    }
    if (is_shared) maps.contiguity += inner_repeats * contiguity(context, *loop, loop->body);
    for (const Body* inner : bodies_of(*node)) survey(context, *inner, inner_repeats, maps, is_counted || is_shared);
  }
}

// Nothing counts if ordered loops beside the maps would dominate.
InnerMaps inner_maps_of(const ScheduleContext& context, const Band& band) {
  InnerMaps maps;
  survey(context, band.body, 1, maps, false);
  const double serial_work = context.estimate().total(band.body, own_statements) - maps.work;
  return serial_work > tuning::kLongSerialWork && maps.work < tuning::kSharedToSerialWork * serial_work ? InnerMaps()
                                                                                                        : maps;
}

}  // namespace

bool is_worth_sharing(const Node& node) {
  if (!is_map(node)) return false;
  if (any_node(node, is_tree)) return true;
  std::int64_t points = 1;
  for (const Loop* loop : perfect_nest(*node.as<Loop>(), is_map)) {
    points *= std::min(most_trips(*loop).value_or(tuning::kFewestSharedTrips), tuning::kFewestSharedTrips);
    if (points >= tuning::kFewestSharedTrips) break;
  }
  return points >= tuning::kFewestSharedTrips;
}

bool is_mostly_inner_maps(const ScheduleContext& context, const Band& band) {
  return inner_maps_of(context, band).work > 0;
}

bool prefers_inner_maps(const ScheduleContext& context, const Band& band) {
  const InnerMaps maps = inner_maps_of(context, band);
  return maps.work > 0 && std::ranges::all_of(band.loops, [&](const Loop& loop) {
           return contiguity(context, loop, band.body) < maps.contiguity;
         });
}

Worker best_worker(const ScheduleContext& context, const Band& band) {
  const InnerMaps maps = inner_maps_of(context, band);
  if (band.loops.empty()) return any_node(band.body, is_worth_sharing) ? Worker::Team : Worker::Thread;
  const double points = context.estimate().points(band.loops);
  const bool is_narrow =
      maps.work >= tuning::kFewThreads &&
      (points < tuning::kFewThreads ||
       (points < tuning::kManyRows && contiguity(context, band.loops.back(), band.body) <= maps.contiguity));
  if (maps.are_short && points >= tuning::kFullWidth && context.is_tuning()) return Worker::Thread;
  return is_narrow || prefers_inner_maps(context, band) ? Worker::Team : Worker::Thread;
}

KernelWork stage_of(ScheduleContext& context, Band band, std::set<std::string> atomic) {
  order_for_coalescing(context, band);
  context.choose_innermost(band);
  Worker worker = best_worker(context, band);
  if (any_node(band.body, is_worth_sharing))
    worker = context.choose(band.origin, "team", worker == Worker::Team) ? Worker::Team : Worker::Thread;
  return {std::move(band), worker, std::move(atomic)};
}

}  // namespace sdfuse::core::cuda
