#include "passes/schedule/cpu/band.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "analysis/estimate/strides.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "passes/loops/band.h"
#include "passes/loops/strips.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

struct Access {
  Expr memlet;
  bool is_write;
};

std::vector<Access> outer_array_accesses(const Body& body) {
  std::unordered_set<std::string> inner;
  for_each_local(body, [&](const ContainerPtr& local) { inner.insert(local->name); });
  std::unordered_set<Expr> seen;
  std::vector<Access> accesses;
  for_each_node(body, [&](const Node& node) {
    for_each_memlet(node, [&](const Expr& memlet, Use use) {
      if (memlet.operands().empty() || inner.contains(memlet.name())) return;
      if (seen.insert(memlet).second) accesses.push_back({memlet, writes(use)});
    });
  });
  return accesses;
}

double scatter_among(const Loop& loop, const std::vector<Access>& accesses, const Place& place) {
  double total = 0;
  for (const auto& [memlet, is_write] : accesses) {
    total +=
        (is_write ? tuning::kWriteWeight : 1) * std::log2(std::max(1.0, likely_stride(memlet, loop, place.estimate)));
  }
  return total;
}

}  // namespace

double scatter_of(const Loop& loop, const Body& body, const Place& place) {
  return scatter_among(loop, outer_array_accesses(body), place);
}

double regular_scatter_of(const Loop& loop, const Body& body, const Place& place) {
  std::vector<Access> accesses = outer_array_accesses(body);
  std::erase_if(accesses,
                [](const Access& access) { return std::ranges::any_of(access.memlet.operands(), has_array_load); });
  return scatter_among(loop, accesses, place);
}

void order_by_stride(Band& band, const Place& place) {
  if (band.loops.size() == 1) return;
  const std::vector<Access> accesses = outer_array_accesses(band.body);
  std::vector<std::pair<double, Loop>> ranked;
  for (const Loop& loop : band.loops) {
    // A loop of a few iterations fills no vector, however contiguous.
    const bool is_short = trip_count(loop).as_int().value_or(INT64_MAX) < tuning::kShortestInnermost;
    ranked.emplace_back(is_short ? HUGE_VAL : scatter_among(loop, accesses, place), loop);
  }
  std::ranges::stable_sort(ranked, std::greater{}, &std::pair<double, Loop>::first);
  std::ranges::transform(ranked, band.loops.begin(), &std::pair<double, Loop>::second);
}

Band around_terms(const NodePtr& map, const Place& place) {
  Band band = Band::of(map);
  order_by_stride(band, place);
  const auto terms = std::ranges::stable_partition(band.loops, [&](const Loop& loop) {
    bool is_in_store = false;
    for_all_memlets(band.body,
                    [&](const Expr& memlet, Use use) { is_in_store |= writes(use) && mentions(memlet, loop.index); });
    return is_in_store;
  });
  band.cut_at(band.loops.size() - terms.size());
  return band;
}

bool tile_transposed(Band& band, const Place& place, ScheduleContext& context) {
  const std::size_t last = band.loops.size() - 1;
  if (last == 0 || any_node(band.body, is_loop) || place.estimate.trips(band.loops[last]) <= tuning::kTransposedColumns)
    return false;
  const std::vector<Access> accesses = outer_array_accesses(band.body);
  const auto is_transposed_along = [&](const Loop& loop) {
    return std::ranges::any_of(accesses, [&](const Access& access) {
      return likely_stride(access.memlet, loop, place.estimate) == 1 &&
             likely_stride(access.memlet, band.loops[last], place.estimate) * size_of(access.memlet.type()) >
                 2 * CpuFigures::kLineBytes;
    });
  };
  const auto across =
      static_cast<std::size_t>(std::ranges::find_if(band.loops, is_transposed_along) - band.loops.begin());
  if (across >= last || !context.choose(band.origin, "tiles", true)) return false;

  band.make_unit_step(across);
  band.make_unit_step(last);
  Band tile{band.origin, {band.loops[across], band.loops[last]}, band.body};
  band.loops[across] = strip_mine(tile.loops[0], tuning::kTransposedRows, context.names());
  band.loops[last] = strip_mine(tile.loops[1], tuning::kTransposedColumns, context.names());
  band.body = tile.nest();
  return true;
}

}  // namespace sdfuse::core::cpu
