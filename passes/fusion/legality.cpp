#include <algorithm>

#include "analysis/bounds/symbolic.h"
#include "analysis/dependence.h"
#include "analysis/updates.h"
#include "graph/extremes.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "passes/fusion/merge_plan.h"
#include "passes/fusion/nests.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

/// Two accesses, one a write, in the order in which they run.
struct Conflict {
  Touch first;
  Touch second;
};

// An empty range between two limits may lie very far out, and must not draw a hull there.
Interval nowhere_if_empty(const Interval& range) {
  constexpr std::int64_t kBeyondIndices = std::int64_t{1} << 47;
  const auto both_follow = [&](bool upward) {
    return follows_limit(range.low, upward) && follows_limit(range.high, upward);
  };
  if (!both_follow(true) && !both_follow(false)) return range;
  const Expr runs = less(range.low, range.high);
  return {select(runs, range.low, Expr::integer(kBeyondIndices)),
          select(runs, range.high, Expr::integer(-kBeyondIndices))};
}

// A loop up to "no limit" may end only because a guard or an empty loop keeps it from starting. A hull would start it.
bool may_never_start(const Group& group, const Interval& range) {
  const auto is_enclosed = [](const Member& member) {
    return member.nest.has_guards() || member.nest.loops().size() > 1;
  };
  return may_be_endless(range) && std::ranges::any_of(group.members(), is_enclosed);
}

class Prover {
 public:
  explicit Prover(const Pairing& pairing)
      : pairing_(pairing), setting_{pairing.context.solver(), pairing.place.facts, [this](const Container& container) {
                                      return changes(container);
                                    }} {
    for_each_common(pairing, [&](const Touches& receiver, const Touches& guest) {
      add_conflicts(receiver.writes, guest.reads);
      add_conflicts(receiver.reads, guest.writes);
      add_conflicts(receiver.writes, guest.writes);
      return true;
    });
  }

  /// Shifts the guest so that every dependence stays within one iteration.
  std::optional<Refusal> make_parallel(AxisMatch& match) {
    const auto is_single = [](const Range& range) { return range.empty || range.single().has_value(); };
    const Range range = distances(match, is_single);
    if (!is_single(range)) return refusal(match, 0);
    delay_second(match, -range.single().value_or(0));
    return set_hull(match, 0);
  }

  /// Shifts the guest so that the shortest dependence is within one iteration and no other runs backward.
  std::optional<Refusal> make_ordered(AxisMatch& match) {
    const int receiver_direction = pairing_.receiver.axes()[match.receiver].direction;
    const int guest_direction = match.guest ? pairing_.guest.axes()[*match.guest].direction * match.sign : 0;
    if (receiver_direction * guest_direction < 0) return Refusal{.reason = Reason::DomainsDiffer};
    const int direction = receiver_direction + guest_direction < 0 ? -1 : 1;
    const auto shortest = [&](const Range& range) { return (direction > 0 ? range : range.negated()).low; };
    Range range = distances(
        match, [&](const Range& so_far) { return so_far.empty || shortest(so_far).value_or(-1) >= 0; }, false);
    if (!range.empty) {
      const std::optional<std::int64_t> slack = shortest(range);
      if (!slack) return refusal(match, direction);
      // A statement stays at the position that its subscripts name.
      if (match.guest || *slack < 0) delay_second(match, -*slack * direction);
    }
    return set_hull(match, direction);
  }

 private:
  // A container that an access mentions and neither summary lists is declared inside a member.
  bool changes(const Container& container) const {
    const Touches* receiver = pairing_.receiver.find(storage_of(container));
    const Touches* guest = pairing_.guest.find(storage_of(container));
    if (receiver == nullptr && guest == nullptr) return true;
    return (receiver != nullptr && !receiver->writes.empty()) || (guest != nullptr && !guest->writes.empty());
  }

  bool commute(const Site& a, const Site& b) const {
    const std::optional<Op> op = common_operator(a, b);
    return op && a.memlet.name() == b.memlet.name() && !is_tree(*a.node) && !is_tree(*b.node) &&
           pairing_.context.may_reorder(*op, a.memlet.type());
  }

  void add_conflicts(const std::vector<Touch>& receivers, const std::vector<Touch>& guests) {
    for (const Touch& receiver : receivers) {
      for (const Touch& guest : guests) {
        const bool are_elements = !is_region(receiver.site->use) && !is_region(guest.site->use);
        if (commute(*receiver.site, *guest.site) ||
            (are_elements && are_apart(receiver.site->memlet, guest.site->memlet)))
          continue;
        conflicts_.push_back(pairing_.guest_runs_first ? Conflict{guest, receiver} : Conflict{receiver, guest});
      }
    }
  }

  Expr time_of(const Touch& touch, const AxisMatch& match, bool is_guest) const {
    return (is_guest ? match.place(*touch.member) : touch.member->placements[match.receiver]).time();
  }

  std::pair<Expr, Expr> times(const Conflict& conflict, const AxisMatch& match) const {
    return {time_of(conflict.first, match, pairing_.guest_runs_first),
            time_of(conflict.second, match, !pairing_.guest_runs_first)};
  }

  Overlap overlap_of(const Conflict& conflict) const { return {setting_, *conflict.first.site, *conflict.second.site}; }

  // Assumptions on the symbols may bound any distance, but the merged loop would idle that long.
  Range solved_distance(const Conflict& conflict, const AxisMatch& match) const {
    const auto [first, second] = times(conflict, match);
    Range range = overlap_of(conflict).range(second - first);
    const double length = std::max<double>(pairing_.receiver.axes()[match.receiver].extent, Estimate::kDefaultSize);
    if (range.single()) return range;
    if (range.low && std::abs(static_cast<double>(*range.low)) > length) range.low.reset();
    if (range.high && std::abs(static_cast<double>(*range.high)) > length) range.high.reset();
    return range;
  }

  /// How much later than the first access the second runs, over all conflicts. The subscripts alone mostly settle it.
  /// They overlook that a pair may never meet, so an answer that `is_good` rejects is asked again of the solver.
  template <typename Test>
  Range distances(const AxisMatch& match, const Test& is_good, bool stops_when_bad = true) const {
    Range quick = Range::none();
    for (const Conflict& conflict : conflicts_) {
      const auto [first, second] = times(conflict, match);
      const auto distance = uniform_distance(setting_, *conflict.first.site, first, *conflict.second.site, second);
      quick = quick.hull(distance ? Range::exactly(*distance) : solved_distance(conflict, match));
      if (!distance && !quick.empty && !quick.low && !quick.high) return quick;
      if (!is_good(quick)) break;
    }
    if (is_good(quick)) return quick;
    Range exact = Range::none();
    for (const Conflict& conflict : conflicts_) {
      exact = exact.hull(solved_distance(conflict, match));
      if ((stops_when_bad && !is_good(exact)) || (!exact.empty && !exact.low && !exact.high)) break;
    }
    return exact;
  }

  void delay_second(AxisMatch& match, std::int64_t delay) const {
    match.shift = match.shift + (pairing_.guest_runs_first ? -delay : delay);
  }

  std::optional<Refusal> set_hull(AxisMatch& match, int direction) const {
    const Axis& receiver = pairing_.receiver.axes()[match.receiver];
    const Interval guest = match.guest ? moved(pairing_.guest.axes()[*match.guest].range, match.sign, match.shift)
                                       : Interval{match.shift, match.shift + 1};
    match.merged = {receiver.range, direction,
                    std::max(receiver.extent, match.guest ? pairing_.guest.axes()[*match.guest].extent : 1)};
    if (guest == receiver.range) return std::nullopt;
    if (pairing_.merge == Merge::SameDomain || may_never_start(pairing_.receiver, receiver.range) ||
        may_never_start(pairing_.guest, guest)) {
      return Refusal{.reason = Reason::DomainsDiffer};
    }
    Interval& hull = match.merged.range;
    const bool share_an_end = constant_difference(hull.low, guest.low) || constant_difference(hull.high, guest.high);
    const Interval first = share_an_end ? hull : nowhere_if_empty(hull);
    const Interval second = share_an_end ? guest : nowhere_if_empty(guest);
    hull.low = simplify_extreme(setting_.solver, setting_.facts, minimum(first.low, second.low));
    hull.high = simplify_extreme(setting_.solver, setting_.facts, maximum(first.high, second.high));
    if (flatten(Op::Min, hull.low).size() + flatten(Op::Max, hull.high).size() > tuning::kMostHullBounds)
      return Refusal{.reason = Reason::DomainsDiffer};
    return std::nullopt;
  }

  /// A conflict that would cross iterations of a map, or run against `direction`.
  Refusal refusal(AxisMatch match, int direction) const {
    if (!pairing_.context.is_explaining()) return {.reason = Reason::Dependence};
    // Some shift suits any one distance. The pair to show is one that crosses once the shared array is lined up.
    for (const Conflict& conflict : conflicts_) {
      if (direction != 0 || pairing_.shared == nullptr || conflict.first.site->memlet.name() != *pairing_.shared)
        continue;
      const auto [first, second] = times(conflict, match);
      if (const auto distance = overlap_of(conflict).range(second - first).single()) {
        delay_second(match, -*distance);
        break;
      }
    }
    for (const Conflict& conflict : conflicts_) {
      const auto [first, second] = times(conflict, match);
      Overlap overlap = overlap_of(conflict);
      const Range range = overlap.range((second - first) * (direction < 0 ? -1 : 1));
      if (direction != 0 && (range.empty || range.low)) continue;
      overlap.restrict(direction == 0 ? negation(equal(first, second)) : less(second * direction, first * direction));
      if (!overlap.is_empty()) return overlap.refusal();
    }
    return {.reason = Reason::Dependence};
  }

  const Pairing& pairing_;
  Setting setting_;
  std::vector<Conflict> conflicts_;
};

bool is_identity(const Pairing& pairing, const Matches& matches) {
  return matches.size() == pairing.receiver.axes().size() && matches.size() == pairing.guest.axes().size() &&
         std::ranges::all_of(matches, [&](const AxisMatch& match) {
           return match.guest == match.receiver && match.sign > 0 &&
                  match.merged.range == pairing.receiver.axes()[match.receiver].range &&
                  match.merged.range == moved(pairing.guest.axes()[match.receiver].range, 1, match.shift);
         });
}

std::variant<Matches, Refusal> legal_as_maps(const Pairing& pairing, const Matches& candidates) {
  const std::size_t deepest = std::max(pairing.receiver.axes().size(), pairing.guest.axes().size());
  const bool needs_all = pairing.merge != Merge::SomeMaps;
  if (needs_all && candidates.size() < deepest) return Refusal{.reason = Reason::DomainsDiffer};
  Prover prover(pairing);
  Matches matches;
  std::optional<Refusal> first_refusal;
  for (AxisMatch match : candidates) {
    std::optional<Refusal> refusal = prover.make_parallel(match);
    if (refusal && needs_all) return *refusal;
    if (!refusal) matches.push_back(std::move(match));
    if (!first_refusal) first_refusal = std::move(refusal);
  }
  if (matches.empty()) return first_refusal.value_or(Refusal{});
  return matches;
}

std::variant<Matches, Refusal> legal_in_order(const Pairing& pairing, Matches candidates) {
  // The loop that is ordered already is the one to sweep along; else the longest.
  std::ranges::stable_sort(candidates, std::greater{}, [&](const AxisMatch& match) {
    const Axis& receiver = pairing.receiver.axes()[match.receiver];
    return std::pair(receiver.direction != 0 || (match.guest && pairing.guest.axes()[*match.guest].direction != 0),
                     receiver.extent);
  });
  Prover prover(pairing);
  std::optional<Refusal> first_refusal;
  for (AxisMatch& match : candidates) {
    std::optional<Refusal> refusal = prover.make_ordered(match);
    if (!refusal) return Matches{std::move(match)};
    if (!first_refusal) first_refusal = std::move(refusal);
  }
  return first_refusal.value_or(Refusal{});
}

}  // namespace

std::variant<Matches, Refusal> make_legal(const Pairing& pairing, Matches matches) {
  if (pairing.receiver.has_call() && pairing.guest.has_call()) return Refusal{.reason = Reason::SideEffects};
  if (matches.empty()) return Refusal{.reason = Reason::DomainsDiffer};
  const bool has_ordered_axis =
      std::ranges::any_of(pairing.receiver.axes(), [](const Axis& axis) { return axis.direction != 0; });
  const bool is_ordered = pairing.merge == Merge::Ordered || (pairing.merge == Merge::Embed && has_ordered_axis);
  if (!is_ordered && pairing.guest.has_call()) return Refusal{.reason = Reason::SideEffects};
  auto result = is_ordered ? legal_in_order(pairing, std::move(matches)) : legal_as_maps(pairing, matches);
  const auto* legal = std::get_if<Matches>(&result);
  if (legal != nullptr && (pairing.receiver.has_tree_order() || pairing.guest.has_tree_order()) &&
      (is_ordered || !is_identity(pairing, *legal))) {
    return Refusal{.reason = Reason::ReductionOrder, .remedy = "--fp precise"};
  }
  return result;
}

}  // namespace sdfuse::core
