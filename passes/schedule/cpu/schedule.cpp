#include "passes/schedule/cpu/schedule.h"

#include "graph/names.h"
#include "graph/traverse.h"
#include "passes/schedule/cpu/spaces.h"

namespace sdfuse::core {
namespace {

Body schedule_body(const Body& body, bool on_host) {
  Body result{.locals = body.locals};
  for (const NodePtr& node : body.nodes) {
    if (const auto* pack = node->as<Pack>()) {
      append(result, schedule_body(pack->members, on_host));
      continue;
    }
    const auto* loop = node->as<Loop>();
    if (loop == nullptr) {
      result.nodes.push_back(map_bodies(node, [&](const Body& inner) { return schedule_body(inner, on_host); }));
      continue;
    }
    const bool is_grid = on_host && loop->is_map() && !any_node(*node, [](const Node& part) {
                           return part.as<Tasklet>() != nullptr && part.as<Tasklet>()->resolve;
                         });
    Loop scheduled = *loop;
    scheduled.mapping = {is_grid ? Mapping::Level::Grid : Mapping::Level::None};
    scheduled.body = schedule_body(loop->body, on_host && !is_grid);
    result.nodes.push_back(make_node(node->origin, std::move(scheduled)));
  }
  return result;
}

}  // namespace

Optimized schedule_cpu(const Program& program, const Options& /*options*/) {
  Program result = with_unique_names(program);
  result.body = assign_spaces(schedule_body(result.body, true));
  return {result, {}};
}

}  // namespace sdfuse::core
