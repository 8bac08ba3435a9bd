#include "analysis/races.h"

#include <algorithm>

#include "graph/kinds.h"
#include "graph/make.h"

namespace sdfuse::core {
namespace {

Effects shared_effects(const Body& team) {
  std::set<std::string> per_thread;
  for_each_node(team, [&](const Node& node) {
    if (!is_block_map(node)) return;
    for_each_local(node.as<Loop>()->body, [&](const ContainerPtr& local) { per_thread.insert(local->name); });
  });
  return Effects::with_locals(
      team, [&](const Container& local) { return local.space == Space::Private || per_thread.contains(local.name); });
}

// Along an axis without a map, the first thread does the work.
std::vector<Expr> thread_of(const Site& site, const Effects& effects) {
  std::vector<Expr> thread(3, Expr::integer(0));
  const Loop* innermost = nullptr;
  for (const Loop* map : loops_of(site)) {
    if (map->mapping.level != Mapping::Level::Block) continue;
    innermost = map;
    if (trip_count(*map).as_int() == 1) continue;
    if (effects.changes(map->begin) || !constrains_indices(at_least(index_of(*map), map->begin))) return {};
    thread.at(map->mapping.axis) = floor_mod(floor_div(index_of(*map) - map->begin, map->step), map->mapping.width);
  }
  return innermost == nullptr || any_node(innermost->body, is_block_map) ? std::vector<Expr>() : thread;
}

}  // namespace

TeamRaces::TeamRaces(const Body& team, Solver& solver) : solver_(solver), effects_(shared_effects(team)) {
  for (const StorageEffects& storage : effects_.storages()) {
    if (storage.writes.empty()) continue;
    const std::size_t first = accesses_.size();
    for (const Site* site : storage.sites()) {
      auto alike = std::find_if(accesses_.begin() + static_cast<std::ptrdiff_t>(first), accesses_.end(),
                                [&](const Access& known) {
                                  return known.site->scope == site->scope && known.site->use == site->use &&
                                         known.site->memlet == site->memlet;
                                });
      if (alike == accesses_.end()) alike = accesses_.insert(alike, {site, first, thread_of(*site, effects_)});
      by_node_[site->node].insert(alike - accesses_.begin());
    }
  }
}

TeamRaces::Accesses TeamRaces::own(const Node& node) const {
  const auto found = by_node_.find(&node);
  return found == by_node_.end() ? Accesses() : found->second;
}

TeamRaces::Accesses TeamRaces::all(const Node& node) const {
  Accesses found;
  for_each_node(node, [&](const Node& part) { found.merge(own(part)); });
  return found;
}

bool TeamRaces::race(const Accesses& earlier, const Accesses& later) {
  return std::ranges::any_of(later, [&](std::size_t b) {
    const std::size_t first = accesses_[b].first_of_storage;
    for (auto a = earlier.lower_bound(first); a != earlier.end() && accesses_[*a].first_of_storage == first; ++a) {
      const auto [answer, is_new] = answers_.try_emplace({*a, b});
      if (is_new) answer->second = race(accesses_[*a], accesses_[b]);
      if (answer->second) return true;
    }
    return false;
  });
}

bool TeamRaces::race(const Access& a, const Access& b) const {
  if (!writes(a.site->use) && !writes(b.site->use)) return false;
  const Facts none;
  Overlap overlap = Overlap::within(setting_in(effects_, solver_, none), *a.site, *b.site);
  if (!a.thread.empty() && !b.thread.empty()) {
    Expr differ = Expr::boolean(false);
    for (std::size_t axis = 0; axis < a.thread.size(); ++axis) {
      differ = either(differ, negation(equal(a.thread[axis], overlap.at_second(b.thread[axis]))));
    }
    overlap.restrict(differ);
  }
  return !overlap.is_empty();
}

}  // namespace sdfuse::core
