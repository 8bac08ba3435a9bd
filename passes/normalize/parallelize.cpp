#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/dependence.h"
#include "analysis/liveness.h"
#include "analysis/scratch.h"
#include "analysis/updates.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "graph/print.h"
#include "passes/normalize/crossings.h"
#include "passes/normalize/flags.h"
#include "passes/normalize/normalize.h"
#include "passes/normalize/versions.h"
#include "passes/plan.h"

namespace sdfuse::core {
namespace {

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

// Iterations that share only scratch, or meet only through data, are most likely columns.
bool may_be_asserted(const Crossings::Obstacle& obstacle, const Ownership& ownership) {
  const StorageEffects& storage = *obstacle.storage;
  if (obstacle.is_reduction || storage.container->may_alias) return false;
  if (!ownership.is_per_iteration(storage)) return !storage.container->is_argument();
  return obstacle.overlap.refusal().reason == Reason::DataDependent;
}

bool is_column_loop(const Loop& loop, const Effects& effects, const Crossings& crossings) {
  const Ownership ownership(loop);
  const auto has_columns = [&](const StorageEffects& storage) {
    return (storage.container->is_argument() || storage.container->rank() > 1) && !storage.writes.empty() &&
           ownership.is_per_iteration(storage);
  };
  return std::ranges::any_of(effects.storages(), has_columns) &&
         std::ranges::all_of(crossings.obstacles,
                             [&](const auto& obstacle) { return may_be_asserted(obstacle, ownership); });
}

Refusal first_obstacle(const Sequence& sequence, std::size_t position, const Crossings& crossings) {
  const Loop& loop = *sequence[position]->as<Loop>();
  if (breaks_out(loop.body)) return {.reason = Reason::EarlyExit};
  const auto& [storage, overlap, is_reduction] = crossings.obstacles.front();
  Refusal refusal = overlap.refusal();
  if (is_reduction) refusal.reason = Reason::ReductionOrder;
  if (storage->container->is_scalar() && !storage->reads.empty())
    refusal.accesses = {note_of(storage->writes.back()), note_of(storage->reads.front())};
  if (const std::optional<Version> version = parallel_version(sequence, position)) refusal.remedy = version->option;
  if (refusal.remedy.empty() && is_reduction) refusal.remedy = "--fp fast";
  if (refusal.remedy.empty() && storage->container->is_scalar()) refusal.remedy = remedy_for(*storage, loop);
  return refusal;
}

/// For a column loop it names each container in the way, with the read that may see an old value.
Remark why_ordered(const Sequence& sequence, std::size_t position) {
  const NodePtr& node = sequence[position];
  const Loop& loop = *node->as<Loop>();
  PassContext& context = sequence.context;
  const Effects& effects = context.effects(node);
  // With no map inside either, all its traffic goes through one thread.
  const double bytes = any_node(*node, is_map) ? 0 : sequence.place.repeats * context.costs().traffic(effects);
  std::string message = describe(*node) + " stays ordered";
  if (effects.has_call())
    return {Rule::Parallelize, message, {node->origin}, Refusal{.reason = Reason::SideEffects}, bytes};
  const Crossings crossings = crossings_of(node, effects, sequence.place.facts, context, true);
  Refusal refusal = first_obstacle(sequence, position, crossings);
  if (!is_column_loop(loop, effects, crossings)) return {Rule::Parallelize, message, {node->origin}, refusal, bytes};

  const int line = node->origin.location.line;
  refusal.remedy +=
      fmt::format("{}--independent {}{}, if no iteration needs another's values", refusal.remedy.empty() ? "" : ", or ",
                  context.written_index(*node), line > 0 ? fmt::format("@{}", line) : "");
  refusal.accesses.clear();
  for (const auto& [storage, overlap, is_reduction] : crossings.obstacles) {
    const Site* read = exposed_read(setting_in(effects, context.solver(), sequence.place.facts), *storage, 1);
    message += (refusal.accesses.empty() ? ", because of " : ", ") + quote_name(storage->storage);
    AccessNote& note = refusal.accesses.emplace_back(note_of(read != nullptr ? *read : storage->writes.front()));
    note.text += read != nullptr ? " (may see an old value)" : " (may be needed after the loop)";
  }
  return {Rule::Parallelize,
          message,
          {node->origin},
          refusal,
          sequence.place.repeats * context.costs().total_traffic(body_of({node})),
          1 / (1 + static_cast<double>(sequence.place.indices.size()))};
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
  PassContext& context = sequence.context;
  const NodePtr& node = sequence[position];
  if (!could_be_map(*node)) return {};
  // Inside a map an ordered loop costs no parallelism that matters.
  const bool explains = context.is_explaining() && sequence.place.maps == 0;
  if (breaks_out(node->as<Loop>()->body) || context.effects(node).has_call()) {
    return explains ? why_ordered(sequence, position) : Answer();
  }
  const Crossings crossings = crossings_of(node, context.effects(node), sequence.place.facts, context, false);
  if (!crossings.obstacles.empty()) return explains ? why_ordered(sequence, position) : Answer();
  return Plan{{Rule::Parallelize,
               describe(*node) + (crossings.reductions.empty() ? " is a map" : " is a reduction"),
               {node->origin}},
              [=, &names = context.names()](Edits& edits) {
                Loop map = *node->as<Loop>();
                map.kind = LoopKind::Map;
                const Body parallel = around(node->origin, map, with_updates(map.body, crossings.reductions));
                edits.replace(position, crossings.flags.empty()
                                            ? parallel
                                            : with_stores_gathered(parallel.nodes.front(), crossings.flags, names));
              }};
}

Body drop_needless_resolution(const Body& body, PassContext& context) {
  return with_plain_updates(body, {}, {}, context);
}

}  // namespace sdfuse::core
