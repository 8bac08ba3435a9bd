#include "passes/schedule/cpu/ring.h"

#include <algorithm>

#include "analysis/bounds/symbolic.h"
#include "analysis/instance.h"
#include "graph/linear.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

/// The first subscript of an access, less its row.
std::optional<std::int64_t> row_distance(const Expr& memlet, const WaveStage& stage) {
  return constant_difference(memlet.operand(0), Expr::variable(stage.loop().index) + stage.offset);
}

}  // namespace

std::optional<Ring> Ring::of(const ContainerPtr& container, const WavePlan& plan, const Place& place,
                             Analyses& analyses) {
  if (container->is_scalar() || !container->strides.empty()) return std::nullopt;
  Ring ring(plan);
  std::optional<std::int64_t> first_use;  // In steps after the front has reached a block. The last is `before_`.
  for (const WaveStage& stage : plan.stages) {
    const StorageEffects* storage = analyses.effects(stage.map).find(*container);
    if (storage == nullptr) continue;
    for (const Site* site : storage->sites()) {
      const auto distance = row_distance(site->memlet, stage);
      if (!distance) return std::nullopt;
      if (!first_use) ring.origin_ = *distance;
      const std::int64_t ahead = *distance - ring.origin_;
      if (ahead != 0 && plan.height > 1) return std::nullopt;
      ring.after_ = std::max(ring.after_, stage.inset + ahead);
      ring.before_ = std::max(ring.before_, stage.lag - ahead);
      first_use = std::min(first_use.value_or(stage.lag), stage.lag - ahead);
    }
  }
  ring.turns_ = ring.before_ - first_use.value_or(0) + 1;
  const bool fits = ring.keep_ends(*container, place, analyses) && ring.before_ + ring.after_ <= plan.shortest_chunk();
  return fits ? std::optional(ring) : std::nullopt;
}

// The ends run after the wave, so they may touch only what is kept at its first and last seam.
bool Ring::keep_ends(const Container& container, const Place& place, Analyses& analyses) {
  Solver& solver = analyses.solver();
  std::int64_t kept = 0;
  for (const NodePtr& end : plan_->ends) {
    const StorageEffects* storage = analyses.effects(end).find(container);
    if (storage == nullptr) continue;
    for (const Site* site : storage->sites()) {
      const Instance instance = instance_of(*site, &Container::may_change);
      if (!instance.subscripts[0]) return false;
      Facts facts = place.facts;
      facts.insert(facts.end(), instance.facts.begin(), instance.facts.end());
      facts.push_back(
          at_least(plan_->blocks(), Expr::integer(plan_->shortest_chunk())));  // Else the wave does not run.
      const Expr subscript =
          transform(instance.subscripts[0], [&](const Expr& part) { return unwrapped(part, facts, solver); });
      const Expr block = floor_div(row_of(subscript), plan_->height);
      const auto is_near = [&](const Expr& seam) {
        return both(at_least(block, seam - kept), less(block, seam + kept));
      };
      while (!solver.proves(facts, either(is_near(Expr::integer(0)), is_near(plan_->blocks())))) {
        if (++kept > tuning::kMostBlocksAtEnds) return false;
      }
    }
  }
  before_ = std::max(before_, kept);
  after_ = std::max(after_, kept);
  return true;
}

std::int64_t Ring::blocks_ahead(const Expr& memlet, const WaveStage& stage) const {
  return row_distance(memlet, stage).value_or(origin_) - origin_;
}

Expr Ring::shift_at_seam(const Expr& seam, const Expr& middle) const { return seam * period() + before_ - middle; }

Expr Ring::shift_in_chunk(const Expr& block, const Expr& chunk, const Expr& begin, const Expr& end) const {
  const Expr passed = maximum(block - begin - after_, Expr::integer(0));
  return select(less(block, end - before_), shift_at_seam(chunk, begin) - floor_div(passed, turns_) * turns_,
                shift_at_seam(chunk + 1, end));
}

Expr Ring::shift_at_ends(const Expr& memlet, const Expr& chunks) const {
  return select(less(row_of(memlet.operand(0)), Expr::integer(after_ * plan_->height)),
                shift_at_seam(Expr::integer(0), Expr::integer(0)), shift_at_seam(chunks, plan_->blocks()));
}

Expr Ring::moved(const Expr& memlet, const Expr& shift) const {
  return row_of(memlet.operand(0)) + shift * plan_->height;
}

Expr Ring::rows(const Expr& chunks) const { return (chunks + 1) * (period() * plan_->height); }

}  // namespace sdfuse::core::cpu
