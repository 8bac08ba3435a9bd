#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "analysis/bounds/symbolic.h"
#include "analysis/dependence.h"
#include "analysis/estimate/strides.h"
#include "graph/kinds.h"
#include "passes/fusion/merge_plan.h"
#include "passes/fusion/nests.h"
#include "passes/tuning.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core {
namespace {

const Touch& any_touch(const Touches& touches) {
  return touches.writes.empty() ? touches.reads.front() : touches.writes.front();
}

bool varies_along(const Expr& expr, const Touch& touch, std::size_t axis) {
  const Loop* loop = touch.member->placements[axis].loop;
  return loop != nullptr && mentions(expr, loop->index);
}

/// One of the two groups, and which of its axes the merge keeps.
struct Side {
  const Group& group;
  std::vector<std::size_t> kept;

  std::span<const Touches> sample() const {
    return std::span(group.storages()).first(std::min(group.storages().size(), tuning::kSampledStorages));
  }

  bool is_flat() const { return kept.size() == group.axes().size() && !group.has_inner_map(); }

  bool has_map_inside() const {
    const auto is_inner_map = [&](std::size_t axis) {
      return group.axes()[axis].direction == 0 && !is_short(group.axes()[axis].range) &&
             std::ranges::count(kept, axis) == 0;
    };
    return std::ranges::any_of(std::views::iota(std::size_t{0}, group.axes().size()), is_inner_map);
  }

  bool is_ordered_inside() const {
    const auto is_sweep = [](const Node& node) {
      return node.as<Loop>() != nullptr && !is_map(node) && !is_short(interval_of(*node.as<Loop>()));
    };
    return !group.has_inner_map() && !has_map_inside() && any_node(*group.lead().nest.node(), is_sweep);
  }

  /// Whether the loops that move inside are just those along which it reduces.
  bool keeps_its_results_apart() const {
    const auto is_kept = [&](std::size_t axis) { return std::ranges::count(kept, axis) > 0; };
    return !group.updates().empty() && !group.has_inner_map() &&
           std::ranges::all_of(group.updates(), [&](const Touch& update) {
             return std::ranges::all_of(std::views::iota(std::size_t{0}, group.axes().size()), [&](std::size_t axis) {
               return varies_along(update.site->memlet, update, axis) == is_kept(axis);
             });
           });
  }

  /// Whether a loop that was outside a kept one moves inside it.
  bool is_inverted() const { return !kept.empty() && *std::ranges::max_element(kept) >= kept.size(); }

  /// Whether most bytes of the arguments and other full arrays are contiguous along the axis.
  bool is_unit_stride(std::size_t axis) const {
    double along = 0;
    double across = 0;
    for (const Touches& touches : sample()) {
      const Touch& touch = any_touch(touches);
      const Expr& memlet = touch.site->memlet;
      if (!varies_along(memlet, touch, axis) || (memlet.operands().size() == 1 && !memlet.container()->is_argument()))
        continue;
      (varies_along(fastest_subscript(memlet), touch, axis) ? along : across) += touches.footprint;
    }
    return along > across;
  }

  /// The traffic of partial results if the threads divide this axis.
  double partial_bytes(std::size_t axis, const CostModel& costs) const {
    const double chunks = std::min(group.axes()[axis].extent / tuning::kShortestChunk, costs.machine().parallel_width);
    double bytes = 0;
    for (const Touch& update : group.updates()) {
      if (!varies_along(update.site->memlet, update, axis)) bytes += 2 * chunks * costs.footprint(*update.site);
    }
    return bytes;
  }

  double least_partial_bytes(const CostModel& costs) const {
    double least = group.updates().empty() ? 0 : std::numeric_limits<double>::max();
    for (std::size_t axis = 0; axis < group.axes().size(); ++axis) least = std::min(least, partial_bytes(axis, costs));
    return least;
  }

  /// What is read again and again because a loop that it does not vary with now runs outside its whole sweep.
  double reread_bytes(const CostModel& costs) const {
    double bytes = 0;
    for (const Touches& touches : sample()) {
      const Touch& touch = any_touch(touches);
      double repeats = 1;
      double per_iteration = touches.footprint;
      for (const std::size_t axis : kept) {
        const double extent = group.axes()[axis].extent;
        varies_along(touch.site->memlet, touch, axis) ? per_iteration /= extent : repeats *= extent;
      }
      if (per_iteration > costs.machine().cache_bytes) bytes += (repeats - 1) * touches.footprint;
    }
    return bytes;
  }
};

class Scale {
 public:
  Scale(const Pairing& pairing, const Matches& matches)
      : pairing_(pairing),
        matches_(matches),
        costs_(pairing.context.costs()),
        receiver_{pairing.receiver, {}},
        guest_{pairing.guest, {}} {
    for (const AxisMatch& match : matches) {
      receiver_.kept.push_back(match.receiver);
      if (match.guest) guest_.kept.push_back(*match.guest);
      width_ *= match.merged.extent;
    }
    for_each_common(pairing, [&](const Touches& receiver, const Touches& guest) {
      const bool is_transient = !any_touch(receiver).site->memlet.container()->is_argument();
      shared_bytes_ += std::min(receiver.footprint, guest.footprint) * (is_transient ? 2 : 1) * pairing.place.width;
      return true;
    });
  }

  // What has no price is refused outright: it closes off later rewrites, which no estimate of this one sees.
  std::variant<double, Refusal> weigh() const {
    const bool is_ordered = matches_.front().merged.direction != 0;
    const bool is_free = is_ordered || frames_a_reduction(receiver_, guest_) || frames_a_reduction(guest_, receiver_);
    double gain = shared_bytes_ + (pairing_.place.maps == 0 ? costs_.machine().launch_bytes : 1);
    if (!is_free) gain -= idle_bytes(receiver_, guest_) + idle_bytes(guest_, receiver_) + idle_team_bytes();
    if (!is_ordered) gain -= idle_thread_bytes(receiver_, guest_) + idle_thread_bytes(guest_, receiver_);
    if (gain <= 0 || (is_ordered && loses_a_map())) return Refusal{.reason = Reason::LosesParallelism};
    if (!is_worth_guards() || takes_a_tile_apart()) return Refusal{.reason = Reason::Unprofitable};
    if (!is_free && pairing_.place.maps == 0) {
      gain -= added_partial_bytes() + column_walk_bytes() + inversion_bytes(receiver_) + inversion_bytes(guest_);
    }
    for (const Side* side : {&receiver_, &guest_}) {
      if (is_ordered && pairing_.place.maps == 0 && side->is_inverted()) gain -= side->reread_bytes(costs_);
    }
    if (gain <= 0) return Refusal{.reason = Reason::Unprofitable};
    return gain;
  }

 private:
  bool is_light(const Side& side) const {
    return side.group.traffic() * pairing_.place.width <= costs_.machine().launch_bytes;
  }

  bool has_teams() const { return pairing_.place.maps == 0 && costs_.machine().spreads_inner_maps; }

  // Such a schedule turns a reduction inside out anyway, and can spread one that has plain statements around it.
  bool frames_a_reduction(const Side& reduction, const Side& frame) const {
    return has_teams() && reduction.keeps_its_results_apart() && frame.is_flat() && frame.group.updates().empty();
  }

  /// The share by which work takes longer on `width` iterations, if `enough` would keep the machine busy.
  static double slowdown(double width, double enough) { return std::max(enough / width, 1.0) - 1; }

  // It cannot spread two long inner maps, which would then get a team for each of a few outer iterations.
  double idle_team_bytes() const {
    if (!has_teams() || receiver_.is_flat() || guest_.is_flat() || is_light(receiver_) || is_light(guest_)) return 0;
    return (receiver_.group.traffic() + guest_.group.traffic()) * slowdown(width_, costs_.machine().team_count);
  }

  /// The workers that keep the machine busy if none shares its work with a team.
  double lone_workers() const {
    return std::max(costs_.machine().parallel_width, costs_.machine().team_count * tuning::kLongThreadsPerTeam);
  }

  // A size without a hint is taken to be ample, since it would otherwise forbid most merges.
  bool is_hinted(const Interval& range) const {
    return evaluate(range.high - range.low, pairing_.context.options().hints).has_value();
  }

  // Beside ordered loops that leave no maps to share, a worker is one thread, and so goes through the side's other
  // maps alone. It can load ahead, but not compute ahead.
  double idle_thread_bytes(const Side& side, const Side& other) const {
    const double idle = slowdown(width_, lone_workers());
    const auto is_known = [&](const AxisMatch& match) { return is_hinted(match.merged.range); };
    if (!has_teams() || idle == 0 || is_light(side) || !side.has_map_inside() || !other.is_ordered_inside() ||
        !std::ranges::all_of(matches_, is_known)) {
      return 0;
    }
    double work = 0;
    for (const Member& member : side.group.members()) work += costs_.work({.nodes = {member.nest.node()}});
    return work * idle + side.group.traffic() * slowdown(width_, costs_.machine().parallel_width);
  }

  // A narrower loop is no loss beside a partner of like size that is bound to that width anyway.
  double idle_bytes(const Side& side, const Side& other) const {
    const double idle = slowdown(width_ * pairing_.place.width, costs_.machine().parallel_width);
    const bool is_bound_anyway = other.kept.size() == other.group.axes().size() &&
                                 other.group.traffic() * tuning::kLikeSize >= side.group.traffic();
    if (idle == 0 || side.kept.size() == side.group.axes().size() || is_bound_anyway) return 0;
    // Short constant loops outermost would also hide the long ones from every later merge.
    const auto is_constant = [](const AxisMatch& match) { return is_short(match.merged.range); };
    if (pairing_.place.maps == 0 && std::ranges::all_of(matches_, is_constant)) return HUGE_VAL;
    return is_light(side) ? 0 : side.group.traffic() * pairing_.place.width * idle;
  }

  bool loses_a_map() const {
    const AxisMatch& match = matches_.front();
    const Axis& receiver = pairing_.receiver.axes()[match.receiver];
    const bool is_receiver_map = receiver.direction == 0;
    const bool is_guest_map = match.guest && pairing_.guest.axes()[*match.guest].direction == 0;
    if (!is_receiver_map && !is_guest_map) return false;
    if (pairing_.place.maps == 0) return !is_short(match.merged.range);
    if (is_receiver_map != is_guest_map && match.guest) return false;
    // Two maps are put in order only for a sliding window across vectors, with the machine busy without them.
    const double enough = is_hinted(match.merged.range) ? lone_workers() : costs_.machine().parallel_width;
    return receiver_.is_unit_stride(match.receiver) || (pairing_.place.width < enough && !is_light(receiver_));
  }

  bool exclude_each_other() const {
    Facts guards;
    for (const Group* group : {&pairing_.receiver, &pairing_.guest}) {
      if (group->members().size() == 1)
        std::ranges::copy_if(group->lead().nest.guards(), std::back_inserter(guards), constrains_indices);
    }
    return guards.size() > 1 && pairing_.context.solver().is_impossible(guards);
  }

  // A known limit on a loop's length lets any dependence pass, under a shift of about that length.
  bool is_mostly_lag(const AxisMatch& match) const {
    const std::int64_t lag = std::abs(match.shift.as_int().value_or(0));
    const double own = pairing_.receiver.axes()[match.receiver].extent;
    const double guest = match.guest ? pairing_.guest.axes()[*match.guest].extent : 0;
    return lag > tuning::kDeepestCarry && 2 * static_cast<double>(lag) > std::max(own, guest) && match.guest &&
           pairing_.receiver.axes()[match.receiver].range.low == pairing_.guest.axes()[*match.guest].range.low;
  }

  // Loops that never touch one element gain nothing, and their hull would only run them one after the other.
  bool is_worth_guards() const {
    const bool needs_guards = std::ranges::any_of(matches_, [&](const AxisMatch& match) {
      return match.guest &&
             (match.merged.range != pairing_.receiver.axes()[match.receiver].range ||
              match.merged.range != moved(pairing_.guest.axes()[*match.guest].range, match.sign, match.shift));
    });
    const auto calls_library = [](const Group& group) { return any_node(*group.lead().nest.node(), is_library_call); };
    // A version without the library would give up its own schedule.
    const bool are_versions = calls_library(pairing_.receiver) != calls_library(pairing_.guest);
    if ((needs_guards || are_versions) && exclude_each_other()) return false;
    if (!needs_guards) return true;
    return pairing_.shared != nullptr && std::ranges::all_of(matches_, [&](const AxisMatch& match) {
             const Interval& receiver = pairing_.receiver.axes()[match.receiver].range;
             const Interval guest =
                 moved(pairing_.guest.axes()[match.guest.value_or(0)].range, match.sign, match.shift);
             const Expr common = both(less(receiver.low, guest.high), less(guest.low, receiver.high));
             return !is_mostly_lag(match) && !pairing_.context.solver().is_impossible({common});
           });
  }

  // The stages of a tile already meet in a small buffer, and each should stay one whole map.
  bool takes_a_tile_apart() const {
    if (pairing_.place.maps == 0 || pairing_.merge < Merge::SomeMaps) return false;
    const auto is_stage = [](const Side& side) {
      return std::ranges::all_of(side.group.axes(),
                                 [](const Axis& axis) { return axis.direction == 0 && axis.range.high.is(Op::Min); });
    };
    return pairing_.merge != Merge::Embed && is_stage(receiver_) && is_stage(guest_);
  }

  // A large nest that is turned inside out reads some data again. It also slows down if it is then walked in narrow
  // strips instead of row by row, lacks ample width, or has updates that meet along every loop that is left.
  double inversion_bytes(const Side& side) const {
    if (!side.is_inverted()) return 0;
    const auto is_unit_stride = [&](std::size_t axis) { return side.is_unit_stride(axis); };
    const auto collides = [&](std::size_t axis) { return side.partial_bytes(axis, costs_) > 0; };
    const bool is_slower = (!has_teams() && std::ranges::any_of(side.kept, is_unit_stride)) ||
                           width_ < tuning::kAmpleWidths * costs_.machine().parallel_width ||
                           std::ranges::all_of(side.kept, collides);
    if (!is_slower || is_light(side)) return side.reread_bytes(costs_);
    // Its updates would then be combined by another launch, so the one that the merge saves is no gain.
    return side.reread_bytes(costs_) + tuning::kInvertedShare * side.group.traffic() + costs_.machine().launch_bytes;
  }

  // One walks long rows and the other long columns. Without teams, one of them must do so against its lanes.
  double column_walk_bytes() const {
    if (has_teams() || matches_.size() != 1 || guest_.kept.empty()) return 0;
    const double bytes = std::min(receiver_.group.traffic(), guest_.group.traffic());
    const bool differ = receiver_.is_unit_stride(receiver_.kept[0]) != guest_.is_unit_stride(guest_.kept[0]);
    return differ && bytes >= tuning::kLongWalkBytes * width_ ? tuning::kColumnWalkPrice * bytes : 0;
  }

  double added_partial_bytes() const {
    if (pairing_.receiver.updates().empty() && pairing_.guest.updates().empty()) return 0;
    double least = std::numeric_limits<double>::max();
    for (const AxisMatch& match : matches_) {
      // The unit-stride axis is for vector lanes and neighbouring threads.
      if (matches_.size() > 1 && receiver_.is_unit_stride(match.receiver)) continue;
      least = std::min(least, receiver_.partial_bytes(match.receiver, costs_) +
                                  (match.guest ? guest_.partial_bytes(*match.guest, costs_) : 0));
    }
    const bool has_one_reducer = pairing_.receiver.updates().empty() || pairing_.guest.updates().empty();
    const Side& reducer = pairing_.receiver.updates().empty() ? guest_ : receiver_;
    if (least == std::numeric_limits<double>::max() ||
        (has_one_reducer && reducer.kept.size() == reducer.group.axes().size()))
      return 0;
    return std::max(0.0, least - receiver_.least_partial_bytes(costs_) - guest_.least_partial_bytes(costs_));
  }

  const Pairing& pairing_;
  const Matches& matches_;
  const CostModel& costs_;
  Side receiver_;
  Side guest_;
  double width_ = 1;
  double shared_bytes_ = 0;
};

}  // namespace

std::variant<double, Refusal> weigh(const Pairing& pairing, const Matches& matches) {
  return Scale(pairing, matches).weigh();
}

}  // namespace sdfuse::core
