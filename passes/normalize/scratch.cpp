#include <fmt/format.h>

#include <algorithm>

#include "analysis/liveness.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "graph/print.h"
#include "passes/normalize/normalize.h"
#include "passes/plan.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

/// Whether the nodes after `position` may read a value that they have not written themselves.
bool is_needed_after(const Sequence& sequence, std::size_t position, const Dataflow::Users& users) {
  const auto first = std::ranges::upper_bound(users, position, {}, &Dataflow::User::position);
  if (first == users.end()) return false;
  const auto reads_nothing_old = [&](const Dataflow::User& user) {
    const Setting setting =
        setting_in(sequence.dataflow().effects(user.position), sequence.context.solver(), sequence.place.facts);
    return exposed_read(setting, *user.storage) == nullptr;
  };
  if (!reads_nothing_old(*first)) return true;
  if (std::all_of(first + 1, users.end(), reads_nothing_old)) return false;
  if (users.back().position - first->position > tuning::kFarthestScratchUser) return true;
  const auto nodes = std::span(sequence.body.nodes).first(users.back().position + 1).subspan(first->position);
  const Effects later(Body{.nodes = {nodes.begin(), nodes.end()}});
  return exposed_read(setting_in(later, sequence.context.solver(), sequence.place.facts),
                      *later.find(first->storage->storage)) != nullptr;
}

}  // namespace

Answer plan_private_scratch(const Sequence& sequence, std::size_t position) {
  const NodePtr& node = sequence[position];
  const auto* loop = node->as<Loop>();
  if (loop == nullptr || loop->is_map() || sequence.body.locals.empty()) return {};
  const Effects& effects = sequence.context.effects(node);
  const Setting setting = setting_in(effects, sequence.context.solver(), sequence.place.facts);
  std::vector<ContainerPtr> scratch;
  std::vector<std::string> names;
  for (const StorageEffects& storage : effects.storages()) {
    if (storage.writes.empty() || storage.container->space != Space::Unassigned ||
        !sequence.dataflow().is_declared_here(storage.storage) ||
        is_partitioned_by(storage, loop->index, setting.changes) || storage.sites().front()->scope == nullptr) {
      continue;
    }
    if (exposed_read(setting, storage, 1) != nullptr ||
        is_needed_after(sequence, position, *sequence.dataflow().users_of(storage.storage)))
      continue;
    scratch.push_back(storage.container);
    names.push_back(quote_name(storage.storage));
  }
  if (scratch.empty()) return {};
  return Plan{{Rule::Privatize,
               fmt::format("each iteration of {} has its own {}", describe(*node), fmt::join(names, ", ")),
               {node->origin}},
              [=, &supply = sequence.context.names()](Edits& edits) {
                edits.replace(position, around(node->origin, *loop, with_own_copies(loop->body, scratch, supply)));
              }};
}

}  // namespace sdfuse::core
