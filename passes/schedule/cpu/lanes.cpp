#include "passes/schedule/cpu/lanes.h"

#include <algorithm>
#include <map>

#include "analysis/estimate/prices.h"
#include "analysis/values/uniformity.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/band.h"
#include "passes/loops/predicate.h"
#include "passes/loops/sink.h"
#include "passes/loops/strips.h"
#include "passes/schedule/cpu/masks.h"
#include "passes/schedule/cpu/registers.h"
#include "passes/schedule/cpu/slices.h"
#include "passes/storage/workspace.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

/// Decides between sinking a map and vectorizing its inner maps, by the work that either would vectorize.
class Vote {
 public:
  Vote(const NodePtr& map, const Place& place) : lanes_(*map->as<Loop>()), uniformity_(map) {
    count(lanes_.body, place.inside(*map, lanes_.body), 1);
  }

  bool favours_sinking() const { return for_sinking_ > for_inner_; }

 private:
  void count(const Body& body, const Place& place, double repeats) {
    for (const NodePtr& node : body.nodes) {
      const auto* loop = node->as<Loop>();
      if (is_loop(*node) && suits_masks(*node, lanes_, uniformity_, place)) {
        for_sinking_ += repeats * place.estimate.total(*node, own_cost);
        continue;
      }
      const bool is_lockstep =
          !is_loop(*node) || uniformity_.has_uniform_control(*node) || uniformity_.differs_by_exits(*node);
      if (loop != nullptr && is_lockstep && loop->is_map() && !mentions_lanes(*node)) continue;  // Either way suits it.
      if (!is_lockstep || (loop != nullptr && is_better_vector_loop(node, place))) {
        // A loop that neither way vectorizes has no say, unless it is all there is.
        const double share = is_lockstep ? 1 : tuning::kDivergentShare;
        for_inner_ += share * repeats * place.estimate.total(*node, own_cost);
      } else if (loop != nullptr) {
        count(loop->body, place.inside(*node, loop->body), repeats * static_cast<double>(place.estimate.trips(*loop)));
      } else {
        for_sinking_ += repeats * static_cast<double>(own_cost(*node));
        for (const Body* inner : bodies_of(*node)) count(*inner, place, repeats);
      }
    }
  }

  bool mentions_lanes(const Node& node) const {
    return any_node(node, [&](const Node& part) {
      bool found = false;
      for_each_memlet(part, [&](const Expr& memlet, Use) { found = found || mentions(memlet, lanes_.index); });
      return found;
    });
  }

  bool is_better_vector_loop(const NodePtr& node, const Place& place) const {
    if (!node->as<Loop>()->is_map()) return false;
    const Band band = Band::of(node);
    const double across_lanes = scatter_of(lanes_, band.body, place);
    return std::ranges::any_of(band.loops, [&](const Loop& loop) {
      return scatter_of(loop, band.body, place) < across_lanes &&
             place.estimate.trips(loop) >= std::min(tuning::kShortestVectorLoop, place.estimate.trips(lanes_));
    });
  }

  const Loop& lanes_;
  Uniformity uniformity_;
  double for_sinking_ = 0;
  double for_inner_ = 0;
};

// A gather costs as much in a vector loop as outside one.
bool gathers(const Node& node) {
  bool found = false;
  for_each_memlet(node,
                  [&](const Expr& memlet, Use) { found |= std::ranges::any_of(memlet.operands(), &Expr::has_load); });
  return found;
}

/// Whether a map without inner loops has statements that keep a fair amount of other work out of vector lanes.
bool is_held_back(const NodePtr& map, FpMode mode) {
  const Uniformity uniformity(map);
  bool has_scalar_code = false;
  std::int64_t vector_work = 0;
  for (const NodePtr& node : map->as<Loop>()->body.nodes) {
    if (any_node(*node, [&](const Node& part) { return needs_scalar_code(part, uniformity, mode); })) {
      has_scalar_code = true;
    } else if (!gathers(*node)) {
      vector_work += own_cost(*node);
    }
  }
  return has_scalar_code && vector_work >= tuning::kLeastWorkApart;
}

// Each lane has a copy of the private arrays, whose sizes may be far from the likely ones.
Expr affordable_lanes(const Loop& map, std::int64_t width, const Program& program) {
  std::vector<ContainerPtr> locals;
  for_each_local(map.body, [&](const ContainerPtr& local) { locals.push_back(local); });
  const Expr bytes = maximum(bytes_of_arrays(locals), Expr::integer(1));
  const Expr groups =
      fold(Op::FloorDiv, {Expr::integer(tuning::kFreeSliceBytes / tuning::kFewestAffordedLanes), bytes});
  Expr lanes = minimum(maximum(groups, Expr::integer(1)) * tuning::kFewestAffordedLanes, Expr::integer(width));
  if (lanes.as_int()) return lanes;
  // Where the loop ends is, as a rule, how long it is.
  for (const Expr& end : flatten(Op::Min, map.end)) {
    if (is_in_symbols(end, program)) lanes = minimum(lanes, maximum(end, Expr::integer(1)));
  }
  return lanes;
}

std::int64_t private_bytes(const Body& body, const Place& place) {
  std::int64_t bytes = 0;
  for (const ContainerPtr& local : body.locals) {
    bytes += place.estimate.value(element_span(*local)).value_or(1) * size_of(local->type);
  }
  std::int64_t deepest = 0;
  for (const NodePtr& node : body.nodes) {
    for (const Body* inner : bodies_of(*node)) deepest = std::max(deepest, private_bytes(*inner, place));
  }
  return bytes + deepest;
}

std::int64_t likely_best_lanes(const Band& band, const Place& outside, const Options& options) {
  const std::size_t last = band.loops.size() - 1;
  const NodePtr map = band.node(last);
  const Place place = outside.inside(band.loops, last);
  const Loop& loop = *map->as<Loop>();
  bool has_array = false;
  for_each_local(loop.body, [&](const ContainerPtr& local) { has_array = has_array || !local->is_scalar(); });
  if (any_node(*map, [](const Node& node) { return node.as<MatMul>() != nullptr; })) return 0;
  const bool gains = any_node(loop.body, is_loop)
                         ? Vote(map, place).favours_sinking()
                         : has_array || code_size(loop.body) > tuning::kLongestLeaf || is_held_back(map, options.fp);
  if (!gains) return 0;
  // Lanes that are far apart in memory are as many streams, and a cache line must last until each is used up.
  std::int64_t accesses = 1;
  for_each_node(loop.body, [&](const Node& node) {
    for_each_memlet(node, [&](const Expr& memlet, Use) { accesses += mentions(memlet, loop.index) ? 1 : 0; });
  });
  if (regular_scatter_of(loop, loop.body, place) > static_cast<double>(accesses)) return tuning::kStridedLanes;
  const std::int64_t fitting = options.core_cache_bytes / std::max<std::int64_t>(private_bytes(loop.body, place), 1);
  const std::int64_t most = std::clamp(fitting, tuning::kLeastLanes, tuning::kMostLanes);
  // Equal strips. Unless other loops keep the threads busy, they must be able to share these evenly.
  const std::int64_t trips = place.estimate.trips(loop);
  const std::int64_t multiple =
      outside.shared != nullptr || (last > 0 && outside.estimate.trips(band.loops[0]) >= tuning::kLeastLanes)
          ? 1
          : tuning::kLeastWidth;
  const std::int64_t strips = ((trips + most - 1) / most + multiple - 1) / multiple * multiple;
  const std::int64_t width =
      ((trips + strips - 1) / strips + tuning::kStridedLanes - 1) / tuning::kStridedLanes * tuning::kStridedLanes;
  return std::max(width, tuning::kLeastLanes);
}

}  // namespace

std::int64_t lane_count(const Band& band, const Place& outside, ScheduleContext& context) {
  const std::int64_t own = likely_best_lanes(band, outside, context.options());
  return own == 0 ? 0 : context.choose(band.origin, "lanes", own, {0, 16, 32, 64, 128, 256, 512, 1024});
}

Body in_affordable_lanes(const NodePtr& map, std::int64_t width, const Place& place, ScheduleContext& context) {
  const Loop& whole = *map->as<Loop>();
  const Expr lanes = affordable_lanes(whole, width, context.program());
  Lanes how{lanes.as_int().value_or(width), lanes, tuning::kLongestRun, context.options().fp};
  if (takes_masks(map, place, context)) {
    how.keeps_whole = [&, inside = place.inside(*map, whole.body)](const Node& node, const Uniformity& uniformity) {
      return suits_masks(node, whole, uniformity, inside);
    };
  }
  how.keeps_apart = [&, inside = place.inside(*map, whole.body)](const Node& node, const Uniformity& uniformity) {
    return has_rows_of_sums(node, whole, uniformity, inside);
  };
  if (lanes.as_int() == width) return sunk(map, how, context.names());
  const std::string group = context.fresh(stem_of(whole.index) + "_group");
  Loop part = whole;
  narrow_to_strip(part, Expr::variable(group), lanes, width);
  const Body body = sunk(make_node(map->origin, part), how, context.names());
  const Expr groups = ceil_ratio(trip_count(whole), lanes);
  return body_of({make_map(map->origin, group, Expr::integer(0), groups, body)});
}

}  // namespace sdfuse::core::cpu
