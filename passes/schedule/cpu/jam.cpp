#include "passes/schedule/cpu/jam.h"

#include <algorithm>

#include "analysis/estimate/prices.h"
#include "passes/loops/band.h"
#include "passes/loops/interleave.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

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

}  // namespace

std::optional<std::pair<Band, Band>> jammed(const Band& band, const Place& place, ScheduleContext& context) {
  if (context.options().fp == FpMode::Exact || code_size(band.body) > tuning::kLargestJammedBody) return std::nullopt;
  // Jamming a loop further out would multiply the rows that the loops inside it keep in the first cache.
  for (std::size_t position = std::max<std::size_t>(band.loops.size(), 2) - 2; position < band.loops.size();
       ++position) {
    const Loop& loop = band.loops[position];
    if (loop.step != 1 || place.estimate.trips(loop) < tuning::kLeastJammedTrips ||
        !can_interleave(band.body, loop.index) || !updates_one_row(band.node(position), loop.index)) {
      continue;
    }
    const std::int64_t rows = context.choose(band.origin, "jam", tuning::kJammedRows, {1, 2, 4, 8});
    if (rows > 1) return unrolled_and_jammed(band, position, rows, context.names());
  }
  return std::nullopt;
}

}  // namespace sdfuse::core::cpu
