#include <algorithm>

#include "analysis/bounds/symbolic.h"
#include "analysis/dependence.h"
#include "graph/linear.h"
#include "passes/fusion/merge_plan.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

/// `subscript == slope * time + rest` on one axis of a member.
struct Line {
  std::size_t axis;
  Expr slope;
  Expr rest;
};

std::vector<Line> lines_of(const Expr& subscript, const Member& member) {
  std::vector<Line> lines;
  for (std::size_t axis = 0; axis < member.placements.size(); ++axis) {
    const Placement& placement = member.placements[axis];
    if (placement.loop == nullptr || !mentions(subscript, placement.loop->index)) continue;
    const auto line = slope_in(subscript, placement.loop->index);
    if (!line) continue;
    const Expr slope = line->slope * placement.sign;
    lines.push_back({axis, slope, placement.shift.as_int() == 0 ? line->rest : line->rest - slope * placement.shift});
  }
  return lines;
}

bool is_invariant(const Expr& expr, const Touch& touch) {
  return is_bound_like(expr) &&
         std::ranges::none_of(loops_of(*touch.site), [&](const Loop* loop) { return mentions(expr, loop->index); });
}

class Aligner {
 public:
  explicit Aligner(const Pairing& pairing) : pairing_(pairing) {}

  Matches matches;

  void match_subscripts(const Touch& receiver, const Touch& guest) {
    for (std::size_t dim = 0; dim < receiver.site->memlet.operands().size(); ++dim) {
      const Expr& guest_subscript = guest.site->memlet.operand(dim);
      const std::vector<Line> guest_lines = lines_of(guest_subscript, *guest.member);
      for (const Line& line : lines_of(receiver.site->memlet.operand(dim), *receiver.member)) {
        if (pairing_.merge == Merge::Embed) {
          match_point(line, guest_subscript - line.rest, receiver, guest);
          continue;
        }
        for (const Line& other : guest_lines) match_lines(line, other, receiver, guest);
      }
    }
  }

  void match_bounds() {
    for (std::size_t receiver = 0; receiver < pairing_.receiver.axes().size(); ++receiver) {
      for (std::size_t guest = 0; guest < pairing_.guest.axes().size(); ++guest) {
        if (is_free(receiver, guest) &&
            pairing_.receiver.axes()[receiver].range == pairing_.guest.axes()[guest].range) {
          matches.push_back({receiver, guest, 1, Expr::integer(0)});
        }
      }
    }
  }

 private:
  bool is_free(std::size_t receiver, std::optional<std::size_t> guest) const {
    return std::ranges::none_of(
        matches, [&](const AxisMatch& match) { return match.receiver == receiver || (guest && match.guest == guest); });
  }

  void match_point(const Line& line, const Expr& offset, const Touch& receiver, const Touch& guest) {
    const std::int64_t slope = line.slope.as_int().value_or(0);
    if (std::abs(slope) == 1 && is_free(line.axis, std::nullopt) && is_invariant(offset, receiver) &&
        is_invariant(offset, guest)) {
      matches.push_back({line.axis, std::nullopt, 1, offset * slope});
    }
  }

  void match_lines(const Line& line, const Line& other, const Touch& receiver, const Touch& guest) {
    const int sign = line.slope == other.slope ? 1 : line.slope == -other.slope ? -1 : 0;
    if (sign == 0 || !is_free(line.axis, other.axis)) return;
    const Interval& receiver_range = pairing_.receiver.axes()[line.axis].range;
    const Interval guest_range = moved(pairing_.guest.axes()[other.axis].range, sign, Expr::integer(0));
    const Expr by_bounds = receiver_range.low - guest_range.low;
    const bool are_equally_long = by_bounds == receiver_range.high - guest_range.high && is_bound_like(by_bounds);

    const std::int64_t slope = line.slope.as_int().value_or(0);
    const Expr offset = other.rest - line.rest;
    Expr shift = Expr::integer(0);
    if (std::abs(slope) == 1 && is_invariant(offset, receiver) && is_invariant(offset, guest)) {
      shift = offset * slope;
      const auto gap = constant_difference(shift, by_bounds);
      if ((are_equally_long || pairing_.merge != Merge::Ordered) && gap &&
          std::abs(*gap) <= tuning::kLargestIgnoredShift)
        shift = by_bounds;
    } else if (are_equally_long) {
      shift = by_bounds;
    }
    matches.push_back({line.axis, other.axis, sign, shift});
  }

  const Pairing& pairing_;
};

int rank_of(const Touch& touch) {
  return static_cast<int>(std::ranges::count_if(touch.member->placements, [&](const Placement& placement) {
    return placement.loop != nullptr && mentions(touch.site->memlet, placement.loop->index);
  }));
}

// Of the first few, the one that involves most axes says most about them.
Touch most_telling(const Touches& touches) {
  std::optional<Touch> best;
  for (const std::vector<Touch>* list : {&touches.writes, &touches.reads}) {
    for (const Touch& touch : std::span(*list).first(std::min(list->size(), tuning::kMostAlignedAccesses))) {
      if (!best || rank_of(touch) > rank_of(*best)) best = touch;
    }
  }
  return best.value_or(Touch{});
}

}  // namespace

std::pair<Touch, Touch> shared_accesses(const Pairing& pairing) {
  return {most_telling(*pairing.receiver.find(*pairing.shared)), most_telling(*pairing.guest.find(*pairing.shared))};
}

Matches align(const Pairing& pairing) {
  Aligner aligner(pairing);
  if (pairing.shared != nullptr) {
    const auto [receiver, guest] = shared_accesses(pairing);
    if (receiver.site->memlet.name() == guest.site->memlet.name()) aligner.match_subscripts(receiver, guest);
  }
  if (pairing.merge != Merge::Embed) aligner.match_bounds();
  std::ranges::sort(aligner.matches, {}, &AxisMatch::receiver);
  return std::move(aligner.matches);
}

}  // namespace sdfuse::core
