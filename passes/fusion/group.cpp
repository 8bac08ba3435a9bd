#include "passes/fusion/group.h"

#include <algorithm>
#include <unordered_set>

#include "analysis/bounds/symbolic.h"
#include "analysis/instance.h"
#include "graph/extremes.h"
#include "passes/fusion/nests.h"
#include "passes/loops/nest.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

/// All that decides a touch's dependences, as one expression with the indices named by depth.
Expr signature(const Touch& touch) {
  Substitution by_depth;
  for (const Loop* loop : loops_of(*touch.site))
    by_depth[loop->index] = Expr::variable(primed(std::to_string(by_depth.size())));
  const auto tag = [](Use use, std::optional<Op> resolve) {
    return static_cast<int>(use) * 256 + static_cast<int>(resolve.value_or(Op::Constant));
  };
  const auto* tasklet = touch.site->node->as<Tasklet>();
  const Expr memlet = substitute(touch.site->memlet, by_depth);
  Expr all = Expr::make(Op::Eq, {memlet, memlet});
  const auto add = [&](const Expr& part) { all = Expr::make(Op::And, {all, Expr::make(Op::Eq, {part, part})}); };
  add(Expr::integer(tag(touch.site->use, tasklet != nullptr ? tasklet->resolve : std::nullopt)));
  for (const Placement& placement : touch.member->placements) add(substitute(placement.time(), by_depth));
  for (const Scope* scope : scopes_of(*touch.site)) {
    for (const Expr& condition : conditions_of(*scope)) {
      if (constrains_indices(condition)) add(substitute(condition, by_depth));
    }
  }
  return all;
}

void weed_out_alike(std::vector<Touch>& touches) {
  std::unordered_set<Expr> seen;
  std::erase_if(touches, [&](const Touch& touch) { return !seen.insert(signature(touch)).second; });
}

Interval range_of(const Placement& placement) {
  if (placement.loop == nullptr) return {placement.shift, placement.shift + 1};
  return moved(interval_of(*placement.loop), placement.sign, placement.shift);
}

/// An axis as the loop that it becomes: `time = sign * index + shift`.
struct Coordinate {
  Expr index;
  int sign = 1;
  Expr shift;
  Interval range;

  Interval from_time(const Interval& times) const { return moved(times, sign, -shift * sign); }
};

void append_member(Body& body, const Member& member, const std::vector<Coordinate>& coordinates) {
  std::vector<const Loop*> taken;
  Substitution indices;
  Expr guard = Expr::boolean(true);
  for (std::size_t axis = 0; axis < coordinates.size(); ++axis) {
    const Placement& placement = member.placements[axis];
    const Coordinate& coordinate = coordinates[axis];
    const Interval own = coordinate.from_time(range_of(placement));
    if (placement.loop == nullptr) {
      guard = both(guard, equal(coordinate.index, own.low));
      continue;
    }
    taken.push_back(placement.loop);
    const Expr index = (coordinate.index * coordinate.sign + coordinate.shift - placement.shift) * placement.sign;
    if (index != Expr::variable(placement.loop->index)) indices[placement.loop->index] = index;
    if (own.low != coordinate.range.low) guard = both(guard, at_least(coordinate.index, own.low));
    if (own.high != coordinate.range.high) guard = both(guard, less(coordinate.index, own.high));
  }
  Body inside = substitute(member.nest.without(taken), indices);
  if (guard.is_true()) return append(body, inside);
  body.nodes.push_back(make_node(member.nest.origin(), Branch{guard, std::move(inside), {}}));
}

}  // namespace

Expr Placement::time() const {
  if (loop == nullptr) return shift;
  const Expr index = Expr::variable(loop->index);
  return sign > 0 && shift.as_int() == 0 ? index : index * sign + shift;
}

Placement AxisMatch::place(const Member& guest_member) const {
  if (!guest) return {.shift = shift};
  const Placement& own = guest_member.placements[*guest];
  return {own.loop, sign * own.sign, own.shift.as_int() == 0 ? shift : own.shift * sign + shift};
}

Group::Group(Nest nest, const std::vector<const Loop*>& axes, PassContext& context) {
  const Effects& effects = context.effects(nest.node());
  has_call_ = effects.has_call();
  has_tree_order_ = context.has_tree_order(*nest.node());
  has_inner_map_ = any_node(*nest.node(), [&](const Node& node) {
    const auto* loop = node.as<Loop>();
    return loop != nullptr && loop->is_map() && std::ranges::count(axes, loop) == 0 && !is_short(interval_of(*loop));
  });
  Member& member = members_.emplace_back(Member{std::move(nest), {}});
  for (const Loop* loop : axes) {
    member.placements.push_back({loop, 1, Expr::integer(0)});
    axes_.push_back(
        {interval_of(*loop), loop->is_map() ? 0 : static_cast<int>(loop->step), context.costs().iterations(*loop)});
  }
  for (const StorageEffects& storage : effects.storages()) {
    Touches touches{.storage = storage.storage};
    for (const Site& site : storage.reads) touches.reads.push_back({&site, &member});
    for (const Site& site : storage.writes) {
      touches.writes.push_back({&site, &member});
      if (site.use == Use::Update && updates_.size() < tuning::kMostListedUpdates) updates_.push_back({&site, &member});
    }
    touches.footprint = std::max(context.costs().footprint(storage.reads), context.costs().footprint(storage.writes));
    add_touches(std::move(touches));
  }
  lead_ = &member;
  lead_traffic_ = traffic_;
}

const Touches* Group::find(const std::string& storage) const {
  const auto found = positions_.find(storage);
  return found == positions_.end() ? nullptr : &storages_[found->second];
}

void Group::add_touches(Touches&& more) {
  const auto [entry, is_new] = positions_.try_emplace(more.storage, storages_.size());
  if (is_new) {
    traffic_ += more.footprint;
    more.distinct = more.reads.size() + more.writes.size();
    return storages_.push_back(std::move(more));
  }
  Touches& touches = storages_[entry->second];
  traffic_ += std::max(0.0, more.footprint - touches.footprint);
  touches.footprint = std::max(touches.footprint, more.footprint);
  touches.reads.insert(touches.reads.end(), more.reads.begin(), more.reads.end());
  touches.writes.insert(touches.writes.end(), more.writes.begin(), more.writes.end());
  // Only when the list has doubled, so that a long chain stays linear.
  if (touches.reads.size() + touches.writes.size() < 2 * touches.distinct + 8) return;
  weed_out_alike(touches.reads);
  weed_out_alike(touches.writes);
  touches.distinct = touches.reads.size() + touches.writes.size();
}

void Group::absorb(Group&& guest, const std::vector<AxisMatch>& matches, bool guest_runs_first) {
  const auto replace_placements = [&](std::list<Member>& members, const auto& placement_for) {
    for (Member& member : members) {
      std::vector<Placement> placements;
      placements.reserve(matches.size());
      for (const AxisMatch& match : matches) placements.push_back(placement_for(match, member));
      member.placements = std::move(placements);
    }
  };
  has_inner_map_ =
      has_inner_map_ || guest.has_inner_map_ || matches.size() < std::max(axes_.size(), guest.axes_.size());
  if (matches.size() != axes_.size()) {
    replace_placements(members_,
                       [](const AxisMatch& match, const Member& member) { return member.placements[match.receiver]; });
  }
  replace_placements(guest.members_, [](const AxisMatch& match, const Member& member) { return match.place(member); });
  axes_.clear();
  for (const AxisMatch& match : matches) axes_.push_back(match.merged);

  if (guest.lead_traffic_ > lead_traffic_ && matches.front().guest) {
    lead_ = guest.lead_;
    lead_traffic_ = guest.lead_traffic_;
  }
  members_.splice(guest_runs_first ? members_.begin() : members_.end(), guest.members_);
  for (Touches& touches : guest.storages_) add_touches(std::move(touches));
  if (updates_.size() < tuning::kMostListedUpdates)
    updates_.insert(updates_.end(), guest.updates_.begin(), guest.updates_.end());
  has_call_ = has_call_ || guest.has_call_;
  has_tree_order_ = has_tree_order_ || guest.has_tree_order_;
}

NodePtr Group::to_node() const {
  if (members_.size() == 1) return members_.front().nest.node();
  // The lead member keeps its subscripts as they are.
  std::vector<Coordinate> coordinates;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    const Placement& placement = lead_->placements[axis];
    Coordinate& coordinate =
        coordinates.emplace_back(Coordinate{Expr::variable(placement.loop->index), placement.sign, placement.shift});
    coordinate.range = coordinate.from_time(axes_[axis].range);
  }
  Body body;
  for (const Member& member : members_) append_member(body, member, coordinates);
  for (std::size_t axis = axes_.size(); axis-- > 0;) {
    const Coordinate& coordinate = coordinates[axis];
    const int direction = axes_[axis].direction * coordinate.sign;
    const Interval bounds = direction < 0 ? moved(coordinate.range, 1, Expr::integer(-1)) : coordinate.range;
    Loop loop{direction == 0 ? LoopKind::Map : LoopKind::For,
              coordinate.index.name(),
              bounds.low,
              bounds.high,
              1,
              std::move(body)};
    if (direction < 0) {
      std::swap(loop.begin, loop.end);
      loop.step = -1;
    }
    body = {.nodes = {make_node(lead_->nest.origin(), std::move(loop))}};
  }
  return body.nodes.front();
}

}  // namespace sdfuse::core
