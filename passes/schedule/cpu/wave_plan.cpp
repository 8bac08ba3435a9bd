#include <algorithm>
#include <bit>

#include "analysis/dependence.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/band.h"
#include "passes/loops/boundaries.h"
#include "passes/schedule/cpu/band.h"
#include "passes/schedule/cpu/updates.h"
#include "passes/schedule/cpu/wave.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

// Short rows go in blocks, which are long enough for a vector loop.
std::int64_t block_height(const NodePtr& map, const Place& place, const Options& options) {
  double row_elements = 1;
  const Loop& rows = *map->as<Loop>();
  if (any_node(rows.body, is_loop)) {
    const Place inside = place.inside(*map, rows.body);
    for_each_node(rows.body, [&](const Node& node) {
      if (const auto* loop = node.as<Loop>()) row_elements *= static_cast<double>(inside.estimate.trips(*loop));
    });
  }
  const double wanted = static_cast<double>(options.cache_bytes) / tuning::kCacheBytesPerBlockElement;
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max(1.0, wanted / row_elements))));
}

class WavePlanner {
 public:
  WavePlanner(const Place& place, ScheduleContext& context) : place_(place), context_(context) {}

  std::optional<WavePlan> plan(std::span<const NodePtr> nodes) && {
    std::size_t deferred = 0;
    for (std::size_t position = 0; position < nodes.size() && plan_.deferred.size() <= tuning::kMostDeferred;
         ++position) {
      if (add_stages(nodes[position]) || add_interior(nodes[position])) {
        plan_.length = position + 1;
        deferred = plan_.deferred.size();
      } else if (position > 0 && !breaks_out(*nodes[position]) && !any_node(*nodes[position], is_library_call)) {
        plan_.deferred.push_back(nodes[position]);
      } else {
        break;
      }
    }
    plan_.deferred.resize(deferred);
    return plan_.stages.size() > 1 ? std::optional(std::move(plan_)) : std::nullopt;
  }

 private:
  const Effects& effects(const NodePtr& node) const { return context_.analyses().effects(node); }

  // Of a pack, all members or none. A wave starts with one map, since each later one must depend on an earlier.
  bool add_stages(const NodePtr& node) {
    const auto* pack = node->as<Pack>();
    const std::size_t before = plan_.stages.size();
    const bool has_joined = std::ranges::all_of(pack != nullptr ? pack->members.nodes : std::vector{node},
                                                [&](const NodePtr& member) { return add_stage(member); });
    has_joined ? plan_.apart.push_back(node) : plan_.stages.resize(before);
    return has_joined;
  }

  // On a periodic domain only the first and last rows reach far. They can wait.
  bool add_interior(const NodePtr& node) {
    const NodePtr map = plan_.stages.empty() ? nullptr : as_rows(node, place_, context_);
    if (!map || !can_overtake_deferred(map)) return false;
    const auto as_it_is = [](const NodePtr& piece, const Place&) { return body_of({piece}); };
    const auto pieces =
        split_guards(map, tuning::kWidestBoundary, place_, context_.bounds(), context_.names(), as_it_is);
    if (!pieces || pieces->nodes.size() != 2 || !add_stages(pieces->nodes[0])) return false;
    plan_.deferred.push_back(pieces->nodes[1]);
    plan_.ends.push_back(pieces->nodes[1]);
    return true;
  }

  bool add_stage(const NodePtr& node) {
    if (plan_.stages.size() == tuning::kMostStages) return false;
    WaveStage stage{as_rows(node, place_, context_)};
    if (!stage.map || !can_overtake_deferred(stage.map)) return false;
    if (plan_.stages.empty()) {
      plan_.height = block_height(stage.map, place_, context_.options());
    } else if (!place_behind_the_others(stage)) {
      return false;
    }
    plan_.stages.push_back(std::move(stage));
    return true;
  }

  bool can_overtake_deferred(const NodePtr& map) const {
    return std::ranges::none_of(plan_.deferred,
                                [&](const NodePtr& earlier) { return conflict(effects(earlier), effects(map)); });
  }

  Distances distances(const NodePtr& earlier, const NodePtr& later) const {
    // Any array may be written by a stage between the two.
    const Setting setting{context_.analyses().solver(), place_.facts, &Container::may_change};
    return distances_between(setting, effects(earlier), index_of(*earlier->as<Loop>()), effects(later),
                             index_of(*later->as<Loop>()));
  }

  bool place_behind_the_others(WaveStage& stage) const {
    const auto blocks = [&](std::int64_t rows) {
      return (std::max<std::int64_t>(rows, 0) - 1 + plan_.height) / plan_.height;
    };
    std::optional<std::int64_t> offset;
    for (const WaveStage& earlier : plan_.stages) {
      const auto [range, through_transient] = distances(earlier.map, stage.map);
      if (range.empty) continue;
      if (!range.low || !range.high || std::max(-*range.low, *range.high) > tuning::kFarthestRows) return false;
      // A transient can be folded if its writer and its reader agree on the rows of a block.
      if (!offset) offset = earlier.offset - through_transient.value_or((*range.low + *range.high) / 2);
      const std::int64_t shift = *offset - earlier.offset;
      stage.inset = std::max(stage.inset, earlier.inset + blocks(*range.high + shift));
      stage.lag = std::max(stage.lag, earlier.lag + blocks(-(*range.low + shift)));
    }
    stage.offset = offset.value_or(0);
    return offset && std::max(stage.inset, stage.lag) <= tuning::kLongestReach;
  }

  const Place& place_;
  ScheduleContext& context_;
  WavePlan plan_;
};

}  // namespace

NodePtr as_rows(const NodePtr& node, const Place& place, ScheduleContext& context) {
  const auto* loop = node->as<Loop>();
  if (loop == nullptr || !loop->is_map() || any_node(*node, is_library_call)) return nullptr;
  Band band = Band::of(node);
  order_by_stride(band, place);
  band.make_unit_step(0);
  if (!is_fixed_input(band.loops[0].begin) || !is_fixed_input(band.loops[0].end)) return nullptr;

  // Nothing could prove that chunks own the elements of an array that they update.
  const NodePtr map = band.node();
  for (const StorageEffects& storage : context.analyses().effects(map).storages()) {
    const bool is_updated = std::ranges::count(storage.writes, Use::Update, &Site::use) > 0;
    if (is_updated && !storage.container->is_scalar()) return nullptr;
  }
  return find_reductions(map, place, context) ? map : nullptr;
}

std::optional<WavePlan> plan_wave(std::span<const NodePtr> nodes, const Place& place, ScheduleContext& context) {
  return nodes.size() > 1 ? WavePlanner(place, context).plan(nodes) : std::nullopt;
}

}  // namespace sdfuse::core::cpu
