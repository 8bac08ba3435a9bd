#pragma once

#include <set>
#include <string>
#include <vector>

#include "analysis/updates.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/band.h"
#include "passes/schedule/context.h"

namespace sdfuse::core::cuda {

// What a GPU does about iterations that update the same element.

std::vector<Collision> collisions_of(ScheduleContext& context, const Band& band);
std::set<std::string> names_of(const std::vector<Collision>& collisions);

/// Whether it also has subscripts that depend on data, which leaves few updates to meet.
bool is_scattered(const Collision& collision);

/// Redirects the trees and the total collisions of `band` to new scalars, except on the containers in `kept`.
std::vector<Accumulator> redirect_to_scalars(ScheduleContext& context, Band& band,
                                             const std::set<std::string>& kept = {});
/// Folds each scalar into its target, after `band` has run.
Body commit(const Band& band, const std::vector<Accumulator>& accumulators);

}  // namespace sdfuse::core::cuda
