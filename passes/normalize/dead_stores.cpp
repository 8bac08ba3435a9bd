#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "analysis/dataflow/dataflow.h"
#include "analysis/liveness.h"
#include "graph/make.h"
#include "graph/print.h"
#include "passes/normalize/normalize.h"
#include "passes/plan.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

NodePtr without(const NodePtr& root, const Node* dead) {
  return map_bodies(root, [&](const Body& body) {
    Body result{.locals = body.locals};
    for (const NodePtr& node : body.nodes) {
      if (node.get() != dead) result.nodes.push_back(without(node, dead));
    }
    return result;
  });
}

/// Whether these later accesses read nothing of what `store` wrote.
bool is_unread(const Setting& setting, const Site& store, const StorageEffects& later) {
  return std::ranges::all_of(later.sites(), [&](const Site* site) {
    return !reads(site->use) || Overlap(setting, store, *site).is_empty() ||
           is_written_before(setting, *site, later.writes);
  });
}

/// Whether they leave nothing of it for those after them.
bool is_overwritten(const Setting& setting, const Site& store, const StorageEffects& later) {
  std::vector<const Site*> writes;
  writes.reserve(later.writes.size());
  for (const Site& write : later.writes) writes.push_back(&write);
  return is_covered_by(setting, store, writes);
}

const Site* dead_store(const Body& body, const Dataflow& dataflow, const Dataflow::Users& list, std::size_t first,
                       const Place& place, PassContext& context) {
  const StorageEffects& storage = *list[first].storage;
  if (storage.is_read() || storage.container->may_alias || storage.writes.size() > tuning::kMostLaterUsers)
    return nullptr;
  const std::size_t end = std::min(list.size(), first + 1 + tuning::kMostLaterUsers);
  const auto later = std::span(list).subspan(first + 1, end - first - 1);
  if (std::ranges::none_of(later, [](const Dataflow::User& user) { return !user.storage->writes.empty(); }))
    return nullptr;
  const std::size_t from = list[first].position;
  const std::size_t to = later.back().position;
  if (dataflow.may_leave_between(from, to)) return nullptr;

  Body overwriters;
  for (const Dataflow::User& user : later) overwriters.nodes.push_back(body.nodes[user.position]);
  const Setting setting{context.solver(), place.facts, &Container::may_change};
  const bool is_last_use = end == list.size() && dataflow.is_declared_here(storage.storage);
  std::optional<Effects> effects;
  for (const Site& store : storage.writes) {
    // The next user mostly settles it, and its summary is at hand.
    if (store.use != Use::Write || !is_unread(setting, store, *later.front().storage)) continue;
    if (!effects) effects.emplace(overwriters);
    const StorageEffects& all = *effects->find(storage.storage);
    if ((is_last_use || is_overwritten(setting, store, all)) && is_unread(setting, store, all)) return &store;
  }
  return nullptr;
}

}  // namespace

Answer plan_dead_store(const Sequence& sequence, std::size_t position) {
  const Place& place = sequence.place;
  PassContext& context = sequence.context;
  const NodePtr& node = sequence[position];
  if (node->as<Loop>() == nullptr) return {};
  const Dataflow& dataflow = sequence.dataflow();
  for (const StorageEffects& storage : dataflow.effects(position).storages()) {
    if (storage.container->is_scalar()) continue;
    const Dataflow::Users& list = *dataflow.users_of(storage.storage);
    const auto own = std::ranges::lower_bound(list, position, {}, &Dataflow::User::position);
    const Site* store = dead_store(sequence.body, dataflow, list, own - list.begin(), place, context);
    if (store == nullptr) continue;
    return Plan{{Rule::DeadCode,
                 fmt::format("removed a store to {} that nothing reads", quote_name(store->memlet.name())),
                 {store->node->origin},
                 {},
                 context.costs().footprint(*store)},
                [=](Edits& edits) { edits.replace(position, body_of({without(node, store->node)})); }};
  }
  return {};
}

}  // namespace sdfuse::core
