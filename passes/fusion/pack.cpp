#include <fmt/core.h>

#include <algorithm>

#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/fusion/fusion.h"
#include "passes/loops/marks.h"
#include "passes/plan.h"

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

Answer plan_pack(const Sequence& sequence, std::size_t first) {
  Body members;
  Remark remark{Rule::Pack};
  for (std::size_t next = first; next < sequence.body.nodes.size() && is_map(*sequence[next]); ++next) {
    const auto is_member = [&](std::size_t earlier) { return earlier >= first; };
    if (std::ranges::any_of(sequence.dataflow().predecessors(next), is_member)) break;
    remark.nodes.push_back(members.nodes.emplace_back(sequence[next])->origin);
  }
  const std::size_t count = members.nodes.size();
  if (count < 2) return {};
  remark.message = fmt::format("packed {} independent loops into one launch", count);
  remark.bytes = static_cast<double>(count - 1) * sequence.context.costs().machine().launch_bytes;
  return Plan{std::move(remark), [=](Edits& edits) {
                edits.replace(first, body_of({make_node(members.nodes.front()->origin, Pack{members})}));
                for (std::size_t member = 1; member < count; ++member) edits.replace(first + member, {});
              }};
}

Body pack_maps(const Body& body, const Place& place, PassContext& context) {
  if (!may_hold_pack(body, place)) return body;
  const Body gathered = gather_maps(body, place, context);
  const Sequence sequence{gathered, place, context};
  Edits edits;
  for (std::size_t first = 0; first < gathered.nodes.size();) {
    Answer answer = plan_pack(sequence, first);
    first += std::holds_alternative<Plan>(answer) ? std::get<Plan>(answer).remark.nodes.size() : 1;
    carry_out(std::move(answer), edits, context);
  }
  return edits.replacements().empty() ? body : edits.apply(gathered);
}

Body dissolve_packs(const Body& body, const Place& /*place*/, PassContext& /*context*/) { return without_packs(body); }

}  // namespace sdfuse::core
