#include "passes/schedule/cpu/worker.h"

#include "analysis/bounds/symbolic.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/band.h"
#include "passes/loops/boundaries.h"
#include "passes/loops/marks.h"
#include "passes/loops/strips.h"
#include "passes/schedule/cpu/band.h"
#include "passes/schedule/cpu/jam.h"
#include "passes/schedule/cpu/lanes.h"
#include "passes/schedule/cpu/masks.h"
#include "passes/schedule/cpu/registers.h"
#include "passes/schedule/cpu/vector.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

// Finishes the loops over lanes that sunk() has marked.
Body finish_lanes(const Body& body, const Place& place, ScheduleContext& context) {
  return map_vector_loops(body, place, [&](const NodePtr& map, const Place& at) {
    const NodePtr plain = with_level(map, Mapping::Level::None);
    const std::optional<Band> blocks = in_register_blocks(plain, at, context);
    return blocks ? blocks->nest() : vectorized(plain, at, context);
  });
}

Body in_lanes(const NodePtr& map, std::int64_t width, const Place& place, ScheduleContext& context) {
  Loop loop = with_unit_step(*map->as<Loop>());
  if (!takes_masks(map, place, context)) {
    loop.body = with_steady_states(loop.body, loop, tuning::kLargestSplitBody,
                                   place.inside(*map, map->as<Loop>()->body), context.names());
  }
  const std::int64_t most = width == tuning::kStridedLanes ? width : tuning::kMostLanes;
  if (const auto extent = most_span(loop); extent && *extent <= most) {
    return finish_lanes(
        in_affordable_lanes(make_node(map->origin, loop), std::max<std::int64_t>(*extent, 1), place, context), place,
        context);
  }
  const Loop strips = strip_mine(loop, width, context.names());
  return finish_lanes(
      around(map->origin, strips,
             in_affordable_lanes(make_node(map->origin, loop), width, place.inside({strips}, 1), context)),
      place, context);
}

Body schedule_ordered_band(Band band, const Place& place, ScheduleContext& context) {
  const bool is_tiled = tile_transposed(band, place, context);
  const std::size_t last = band.loops.size() - 1;
  const Place at = place.inside(band.loops, last);
  const NodePtr innermost = band.node(last);
  if (const std::int64_t width = is_tiled ? 0 : lane_count(band, place, context); width > 0) {
    band.body = in_lanes(innermost, width, at, context);
    band.loops.pop_back();
  } else if (!any_node(band.body, is_loop)) {
    band.body = vectorized(innermost, at, context);
    band.loops.pop_back();
  } else {
    band.body = schedule_worker(band.body, place.inside(band.loops, last + 1), context);
  }
  return band.nest();
}

Body schedule_band(const NodePtr& map, const Place& place, ScheduleContext& context) {
  if (const std::optional<Band> blocks = in_register_blocks(map, place, context)) return blocks->nest();
  Band band = Band::of(map);
  order_by_stride(band, place);
  const auto parts = jammed(band, place, context);
  if (!parts || lane_count(band, place, context) > 0) return schedule_ordered_band(band, place, context);
  Body result = schedule_ordered_band(parts->first, place, context);
  append(result, schedule_ordered_band(parts->second, place, context));
  return result;
}

}  // namespace

Body schedule_worker(const Body& body, const Place& place, ScheduleContext& context) {
  Body result{.locals = body.locals};
  for (const NodePtr& node : body.nodes) {
    const auto* loop = node->as<Loop>();
    if (const auto* pack = node->as<Pack>()) {
      append(result, schedule_worker(pack->members, place, context));
    } else if (loop != nullptr && loop->is_map() && loop->mapping.level == Mapping::Level::None &&
               context.is_tuning()) {
      append(result, schedule_band(node, place, context));
    } else {
      result.nodes.push_back(map_bodies(
          node, [&](const Body& inner) { return schedule_worker(inner, place.inside(*node, inner), context); }));
    }
  }
  return result;
}

}  // namespace sdfuse::core::cpu
