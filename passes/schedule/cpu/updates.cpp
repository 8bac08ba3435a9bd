#include "passes/schedule/cpu/updates.h"

#include <algorithm>

#include "analysis/updates.h"

namespace sdfuse::core::cpu {

bool is_contended(const NodePtr& map, const Place& place, ScheduleContext& context) {
  return !collisions_in(map, 1, context.analyses().solver(), place.facts).empty();
}

std::optional<std::vector<Reduction>> find_reductions(const NodePtr& map, const Place& place,
                                                      ScheduleContext& context) {
  std::vector<Reduction> reductions;
  for (const Collision& collision : collisions_in(map, 1, context.analyses().solver(), place.facts)) {
    if (!collision.can_wait) return std::nullopt;
    for (Reduction reduction : collision.reductions) {
      if (context.options().fp == FpMode::Exact && rounds(reduction.op, reduction.container->type)) return std::nullopt;
      // Partial results are added in even where no update ran, and such a load might then be out of bounds.
      std::ranges::replace_if(reduction.fixed, [](const Expr& at) { return at && has_array_load(at); }, Expr());
      reductions.push_back(std::move(reduction));
    }
  }
  return reductions;
}

}  // namespace sdfuse::core::cpu
