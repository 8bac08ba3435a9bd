#include "passes/schedule/cuda/reductions.h"

#include <algorithm>

#include "analysis/updates.h"
#include "graph/kinds.h"
#include "passes/loops/band.h"
#include "passes/normalize/normalize.h"
#include "passes/schedule/cuda/kernel.h"
#include "passes/schedule/cuda/partials.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

using Names = std::set<std::string>;

bool is_regular(const Collision& collision) {
  return collision.is_fixed() || (collision.can_be_copied() && !is_scattered(collision));
}

// Moves the loops along which iterations collide inward, so that one worker owns each element.
Band with_reduction_inside(const Band& band, const std::vector<bool>& across) {
  Band outer{band.origin};
  Band inner{band.origin, {}, band.body};
  for (std::size_t d = 0; d < band.loops.size(); ++d) (across[d] ? inner : outer).loops.push_back(band.loops[d]);
  outer.body = inner.nest();
  return outer;
}

// Atomics leave the same bits in any order if nothing rounds, and cost little if each comes after an inner map.
bool prefers_atomics(ScheduleContext& context, const Band& band, const Band& owned,
                     const std::vector<Collision>& collisions) {
  const auto is_exact = [](const Collision& collision) {
    return collision.can_be_copied() && !rounds(collision.reductions.front().op, collision.container->type);
  };
  return context.is_tuning() && !collisions.empty() && std::ranges::all_of(collisions, is_exact) &&
         is_mostly_inner_maps(context, band) && fewest_likely_points(context, owned.loops) < tuning::kFewestBlocks;
}

// One nest for each group of arrays that collide along the same loops, if nothing that the nest writes is read in it.
std::vector<Band> split_by_loops(ScheduleContext& context, const Band& band, const std::vector<Collision>& collisions) {
  const Effects effects = Effects::of_scope(band.body);
  const auto ties_parts = [](const StorageEffects& storage) {
    return !storage.writes.empty() && (!storage.reads.empty() || storage.container->may_alias);
  };
  if (std::ranges::any_of(effects.storages(), ties_parts)) return {};
  const Containers written = effects.written();

  std::map<std::vector<bool>, Names> groups;
  for (const Collision& collision : collisions) groups[collision.across].insert(collision.container->name);
  const Names colliding = names_of(collisions);
  for (const auto& [name, container] : written) {
    if (!colliding.contains(name)) groups.begin()->second.insert(name);
  }
  std::vector<Band> parts;
  for (const auto& group : groups) {
    Band part = band;
    part.body =
        keep_observed(band.body, [&](const Container& container) { return group.second.contains(container.name); });
    parts.push_back(with_fresh_names(part, context.names()));
  }
  return parts;
}

void report_atomics(ScheduleContext& context, const Band& band, const std::vector<Collision>& collisions) {
  for (const Collision& collision : collisions) {
    if (is_scattered(collision)) continue;
    context.add({.rule = Rule::Schedule,
                 .message = "'" + collision.container->name + "' is updated with atomics, in no fixed order",
                 .nodes = {band.origin},
                 .refusal = Refusal{.reason = Reason::NotInvertible, .container = collision.container->name}});
  }
}

}  // namespace

std::vector<KernelWork> stages_of(ScheduleContext& context, const Band& band) {
  if (any_node(band.body, is_tree)) return split_trees(context, band);
  std::vector<Collision> irregular = collisions_of(context, band);
  std::vector<Collision> regular;
  std::ranges::copy_if(irregular, std::back_inserter(regular), is_regular);
  std::erase_if(irregular, is_regular);
  const auto is_like_first = [&](const Collision& collision) { return collision.across == regular[0].across; };
  const bool are_alike = std::ranges::all_of(regular, is_like_first);
  if (are_alike && std::ranges::all_of(regular, &Collision::is_fixed)) {
    report_atomics(context, band, irregular);
    const Band owned = regular.empty() ? band : with_reduction_inside(band, regular[0].across);
    if (auto split = split_long_reduction(context, owned, names_of(irregular))) return *split;
    if (!prefers_atomics(context, band, owned, regular)) return {stage_of(context, owned, names_of(irregular))};
    context.note(band.origin,
                 "the order of these updates does not show, so all iterations go on the grid and use atomics");
    irregular.insert(irregular.end(), regular.begin(), regular.end());
    return {stage_of(context, band, names_of(irregular))};
  }
  if (auto copied = copy_per_chunk(context, band)) return *copied;

  std::vector<KernelWork> stages;
  for (const Band& part : are_alike ? std::vector<Band>() : split_by_loops(context, band, regular)) {
    for (KernelWork& stage : stages_of(context, part)) stages.push_back(std::move(stage));
  }
  if (!stages.empty()) return stages;
  irregular.insert(irregular.end(), regular.begin(), regular.end());
  report_atomics(context, band, irregular);
  return {stage_of(context, band, names_of(irregular))};
}

}  // namespace sdfuse::core::cuda
