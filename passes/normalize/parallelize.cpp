#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/dependence.h"
#include "analysis/updates.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "graph/print.h"
#include "passes/normalize/normalize.h"
#include "passes/plan.h"

namespace sdfuse::core {
namespace {

// Where an inner map already spreads the updates over elements, as in a time loop, a reduction would only cost.
bool has_parallel_owner(const StorageEffects& storage) {
  return std::ranges::any_of(storage.writes, [](const Site& site) {
    return std::ranges::any_of(loops_of(site),
                               [&](const Loop* loop) { return loop->is_map() && mentions(site.memlet, loop->index); });
  });
}

// A write that only some values of a switch skip leaves a value from an earlier iteration.
std::string remedy_for(const StorageEffects& storage, const Loop& loop) {
  std::set<std::string> switches;
  for (const Site& write : storage.writes) {
    for (const Scope* scope : scopes_of(write)) {
      const auto* branch = scope->node->as<Branch>();
      if (branch == nullptr || !is_bound_like(branch->condition) || mentions(branch->condition, loop.index)) continue;
      for_each_part(branch->condition, [&](const Expr& part) {
        if (part.is(Op::Load)) switches.insert(part.name());
      });
    }
  }
  std::string text;
  for (const std::string& name : switches) text += fmt::format("{}-D {}=VALUE", text.empty() ? "" : " ", name);
  return text;
}

Body with_updates(const Body& body, const std::set<std::string>& targets) {
  return rewrite_tasklets(body, [&](const NodePtr& node, const Tasklet& tasklet) {
    const auto update = targets.contains(tasklet.target.name()) ? as_update(tasklet) : std::nullopt;
    return std::vector{update ? make_node(node->origin, *update) : node};
  });
}

/// The containers that become reductions when the loop becomes a map.
std::variant<std::set<std::string>, Refusal> reductions_as_map(const NodePtr& node, const Place& place,
                                                               PassContext& context) {
  const Loop& loop = *node->as<Loop>();
  if (breaks_out(loop.body)) return Refusal{.reason = Reason::EarlyExit};
  const Effects& effects = context.effects(node);
  if (effects.has_call()) return Refusal{.reason = Reason::SideEffects};
  const Setting setting = setting_in(effects, context.solver(), place.facts);
  std::set<std::string> reductions;
  for (const StorageEffects& storage : effects.storages()) {
    const std::optional<Overlap> crossing = find_crossing(setting, storage, {.loop = &loop});
    if (!crossing) continue;
    const std::optional<Op> resolve = has_parallel_owner(storage) ? std::nullopt : reduction_of(storage);
    if (resolve && context.may_reorder(*resolve, storage.container->type)) {
      reductions.insert(storage.storage);
      continue;
    }
    if (!context.is_explaining()) return Refusal{};
    Refusal refusal = crossing->refusal();
    if (resolve) refusal.reason = Reason::ReductionOrder;
    if (refusal.remedy.empty())
      refusal.remedy = resolve ? "--fp fast" : storage.container->is_scalar() ? remedy_for(storage, loop) : "";
    return refusal;
  }
  return reductions;
}

bool runs_on_its_own(const Node& node) {
  return node.as<MatMul>() != nullptr || node.as<Transfer>() != nullptr || is_scheduled(node);
}

Body with_plain_updates(const Body& body, const Facts& facts, const std::set<std::string>& colliding,
                        PassContext& context) {
  Body result = body;
  for (NodePtr& node : result.nodes) {
    if (const auto* tasklet = node->as<Tasklet>()) {
      if (!tasklet->resolve || tasklet->tree_depth > 0 || colliding.contains(storage_of(*tasklet->target.container())))
        continue;
      node =
          make_node(node->origin, Tasklet{tasklet->target, fold(*tasklet->resolve, {tasklet->target, tasklet->value})});
      continue;
    }
    if (!any_node(*node, is_update)) continue;
    std::set<std::string> inside = colliding;
    if (const auto* loop = node->as<Loop>(); loop != nullptr && loop->is_map()) {
      for (const StorageEffects& storage : context.effects(node).storages()) {
        const bool is_updated =
            std::ranges::any_of(storage.writes, [](const Site& site) { return site.use == Use::Update; });
        if (is_updated && iterations_collide(context.analyses(), facts, node, *storage.container))
          inside.insert(storage.storage);
      }
    }
    node = map_bodies(node, [&](const Body& inner) {
      return with_plain_updates(inner, facts_inside(facts, *node, inner), inside, context);
    });
  }
  return result;
}

}  // namespace

Answer plan_map(const Sequence& sequence, std::size_t position) {
  const Place& place = sequence.place;
  PassContext& context = sequence.context;
  const NodePtr& node = sequence[position];
  if (node->as<Loop>() == nullptr || is_map(*node) || any_node(*node, runs_on_its_own)) return {};
  auto found = reductions_as_map(node, place, context);
  if (auto* refusal = std::get_if<Refusal>(&found)) {
    // Inside a map an ordered loop costs no parallelism that matters.
    if (!context.is_explaining() || place.maps > 0) return {};
    // With no map inside either, all its traffic goes through one thread.
    const double bytes = any_node(*node, is_map) ? 0 : place.repeats * context.costs().traffic(context.effects(node));
    return Remark{Rule::Parallelize, describe(*node) + " stays ordered", {node->origin}, std::move(*refusal), bytes};
  }
  const auto& reductions = std::get<std::set<std::string>>(found);
  return Plan{
      {Rule::Parallelize, describe(*node) + (reductions.empty() ? " is a map" : " is a reduction"), {node->origin}},
      [=](Edits& edits) {
        Loop map = *node->as<Loop>();
        map.kind = LoopKind::Map;
        edits.replace(position,
                      around(node->origin, map, reductions.empty() ? map.body : with_updates(map.body, reductions)));
      }};
}

Body drop_needless_resolution(const Body& body, PassContext& context) {
  return with_plain_updates(body, {}, {}, context);
}

}  // namespace sdfuse::core
