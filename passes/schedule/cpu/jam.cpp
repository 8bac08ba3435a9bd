#include "passes/schedule/cpu/jam.h"

#include <algorithm>

#include "analysis/estimate/prices.h"
#include "graph/kinds.h"
#include "passes/loops/band.h"

namespace sdfuse::core::cpu {
namespace {

constexpr std::int64_t kGroup = 4;
constexpr std::int64_t kLeastTrips = 4 * kGroup;
constexpr std::int64_t kLargestBody = 80;

// Only statements, and maps whose bounds are the same in all iterations of `index`.
bool can_interleave(const Body& body, const std::string& index) {
  return std::ranges::all_of(body.nodes, [&](const NodePtr& node) {
    const auto* loop = node->as<Loop>();
    if (loop == nullptr) return node->as<Tasklet>() != nullptr;
    const auto is_shared = [&](const Expr& bound) { return is_fixed_input(bound) && !mentions(bound, index); };
    return loop->is_map() && is_shared(loop->begin) && is_shared(loop->end) && can_interleave(loop->body, index);
  });
}

bool updates_one_row(const NodePtr& nest, const std::string& index) {
  const Effects effects(nest);
  return std::ranges::any_of(effects.storages(), [&](const StorageEffects& storage) {
    return std::ranges::any_of(storage.writes, [&](const Site& site) {
      return site.use == Use::Update && !mentions(site.memlet, index) &&
             mentions(site.memlet, loops_of(site).back()->index) &&
             std::ranges::none_of(site.memlet.operands(), &Expr::has_load);
    });
  });
}

// The copies have the same structure, and are independent but for updates.
Body interleaved(const std::vector<Body>& copies) {
  Body result;
  for (const Body& copy : copies) result.locals.insert(result.locals.end(), copy.locals.begin(), copy.locals.end());
  const bool is_flat = !any_node(copies[0], is_loop);
  for (const Body& copy : copies) {
    if (is_flat) append(result, copy.nodes);
  }
  for (std::size_t position = 0; !is_flat && position < copies[0].nodes.size(); ++position) {
    const NodePtr& first = copies[0].nodes[position];
    if (first->as<Loop>() == nullptr) {
      for (const Body& copy : copies) result.nodes.push_back(copy.nodes[position]);
      continue;
    }
    Loop merged = *first->as<Loop>();
    std::vector<Body> bodies;
    for (const Body& copy : copies) {
      const Loop& loop = *copy.nodes[position]->as<Loop>();
      bodies.push_back(substitute(loop.body, {{loop.index, Expr::variable(merged.index)}}));
    }
    merged.body = interleaved(bodies);
    result.nodes.push_back(make_node(first->origin, std::move(merged)));
  }
  return result;
}

}  // namespace

std::optional<std::pair<Band, Band>> jammed(const Band& band, const Place& place, ScheduleContext& context) {
  if (context.options().fp == FpMode::Exact || code_size(band.body) > kLargestBody) return std::nullopt;
  // Jamming a loop further out would multiply the rows that the loops inside it keep in the first cache.
  for (std::size_t position = std::max<std::size_t>(band.loops.size(), 2) - 2; position < band.loops.size();
       ++position) {
    const Loop& loop = band.loops[position];
    if (loop.step != 1 || place.estimate.trips(loop) < kLeastTrips || !can_interleave(band.body, loop.index) ||
        !updates_one_row(band.node(position), loop.index)) {
      continue;
    }
    std::vector<Body> copies;
    for (std::int64_t member = 0; member < kGroup; ++member) {
      const Substitution index{{loop.index, Expr::variable(loop.index) + member}};
      copies.push_back(with_fresh_names(substitute(band.body, index), context.names()));
    }
    Band groups = band;
    groups.body = interleaved(copies);
    groups.loops[position].end = loop.end - (kGroup - 1);
    groups.loops[position].step = kGroup;
    Band rest = band;
    rest.loops[position].begin = maximum(loop.end - floor_mod(loop.end - loop.begin, kGroup), loop.begin);
    return std::pair(std::move(groups), with_fresh_names(rest, context.names()));
  }
  return std::nullopt;
}

}  // namespace sdfuse::core::cpu
