#include <fmt/core.h>

#include <algorithm>

#include "graph/kinds.h"
#include "passes/fusion/fusion.h"
#include "passes/loops/marks.h"

namespace sdfuse::core {
namespace {

/// What can start once `n` launches have finished: first the other nodes, then the maps together.
struct Level {
  std::vector<NodePtr> others;
  std::vector<NodePtr> maps;
};

std::vector<Level> levels_of(const Body& body, const Place& place, PassContext& context) {
  const auto is_launch = [&](std::size_t node) { return is_map(*body.nodes[node]); };
  const std::vector<std::size_t> level_of = context.dataflow(body, place).depths(is_launch);
  std::vector<Level> levels;
  for (std::size_t node = 0; node < body.nodes.size(); ++node) {
    levels.resize(std::max(levels.size(), level_of[node] + 1));
    Level& level = levels[level_of[node]];
    (is_launch(node) ? level.maps : level.others).push_back(body.nodes[node]);
  }
  return levels;
}

bool may_hold_pack(const Body& body, const Place& place) {
  return place.maps == 0 && std::ranges::count_if(body.nodes, [](const NodePtr& node) { return is_map(*node); }) >= 2;
}

}  // namespace

Body gather_maps(const Body& body, const Place& place, PassContext& context) {
  if (!may_hold_pack(body, place) || !context.allows(Rule::Pack)) return body;
  const std::vector<Level> levels = levels_of(body, place, context);
  if (std::ranges::all_of(levels, [](const Level& level) { return level.maps.size() < 2; })) return body;
  Body result{.locals = body.locals};
  for (const Level& level : levels) {
    append(result, level.others);
    append(result, level.maps);
  }
  return result;
}

Body pack_maps(const Body& body, const Place& place, PassContext& context) {
  if (!may_hold_pack(body, place)) return body;
  Body result{.locals = body.locals};
  bool has_pack = false;
  for (Level& level : levels_of(body, place, context)) {
    append(result, level.others);
    std::vector<Origin> origins;
    origins.reserve(level.maps.size());
    for (const NodePtr& map : level.maps) origins.push_back(map->origin);
    if (level.maps.size() < 2 || !context.allows(Rule::Pack) ||
        !context.approve(Rule::Pack, fmt::format("packed {} independent loops into one launch", origins.size()),
                         origins, static_cast<double>(origins.size() - 1) * context.costs().machine().launch_bytes)) {
      append(result, level.maps);
      continue;
    }
    result.nodes.push_back(make_node(origins.front(), Pack{{.nodes = level.maps}}));
    has_pack = true;
  }
  return has_pack ? result : body;
}

Body dissolve_packs(const Body& body, const Place& /*place*/, PassContext& /*context*/) { return without_packs(body); }

}  // namespace sdfuse::core
