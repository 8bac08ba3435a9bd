#include "passes/normalize/crossings.h"

#include <algorithm>

#include "analysis/liveness.h"
#include "analysis/updates.h"
#include "graph/kinds.h"
#include "passes/normalize/flags.h"

namespace sdfuse::core {
namespace {

// Where an inner map already spreads the updates over elements, as in a time loop, a reduction would only cost.
bool has_parallel_owner(const StorageEffects& storage) {
  return std::ranges::any_of(storage.writes, [](const Site& site) {
    return std::ranges::any_of(loops_of(site),
                               [&](const Loop* loop) { return loop->is_map() && mentions(site.memlet, loop->index); });
  });
}

bool runs_on_its_own(const Node& node) {
  return node.as<MatMul>() != nullptr || node.as<Transfer>() != nullptr || is_scheduled(node);
}

}  // namespace

bool could_be_map(const Node& node) {
  return node.as<Loop>() != nullptr && !is_map(node) && !any_node(node, runs_on_its_own);
}

Crossings crossings_of(const NodePtr& node, const Effects& effects, const Facts& facts, PassContext& context,
                       bool wants_all, const std::set<std::string>& scratch) {
  const Setting setting = setting_in(effects, context.solver(), facts);
  Crossings crossings;
  for (const StorageEffects& storage : effects.storages()) {
    std::optional<Overlap> crossing = find_crossing(setting, storage, {.loop = node->as<Loop>()});
    if (!crossing || (scratch.contains(storage.storage) && exposed_read(setting, storage, 1) == nullptr)) continue;
    const bool is_spread = has_parallel_owner(storage);
    const std::optional<Op> resolve = is_spread ? std::nullopt : reduction_of(storage);
    if (resolve && context.may_reorder(*resolve, storage.container->type)) {
      crossings.reductions.insert(storage.storage);
    } else if (!is_spread && is_flag(storage, effects)) {
      crossings.flags.insert(storage.storage);
    } else {
      crossings.obstacles.push_back({&storage, std::move(*crossing), resolve.has_value()});
      if (!wants_all) break;
    }
  }
  return crossings;
}

Body with_updates(const Body& body, const std::set<std::string>& targets) {
  return rewrite_tasklets(body, [&](const NodePtr& node, const Tasklet& tasklet) {
    const auto update = targets.contains(tasklet.target.name()) ? as_update(tasklet) : std::nullopt;
    return std::vector{update ? make_node(node->origin, *update) : node};
  });
}

}  // namespace sdfuse::core
