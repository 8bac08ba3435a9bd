#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/bounds/symbolic.h"
#include "passes/context.h"
#include "passes/loops/nest.h"

namespace sdfuse::core {

/// Where a member runs along one axis of its group: at `sign * index + shift`, or without a loop at `shift` alone.
struct Placement {
  const Loop* loop = nullptr;
  int sign = 1;
  Expr shift;

  Expr time() const;
};

/// A node of the sequence, as part of a group.
struct Member {
  Nest nest;
  std::vector<Placement> placements;  ///< Per axis of the group.
};

/// A loop that all members share.
struct Axis {
  Interval range;
  int direction = 0;  ///< 1 or -1 if it is ordered, 0 for a map.
  double extent = 1;  ///< Its likely length.
};

struct Touch {
  const Site* site;
  const Member* member;
};

/// What a group does to one piece of storage. Of accesses that are alike in every way only one is listed.
struct Touches {
  std::string storage;
  std::vector<Touch> reads;
  std::vector<Touch> writes;
  double footprint = 0;
  std::size_t distinct = 0;  ///< How many there were when alike ones were last weeded out.
};

/// How an axis of one group, the guest, lies on an axis of another, the receiver: `receiver = sign * guest + shift`.
struct AxisMatch {
  std::size_t receiver = 0;
  std::optional<std::size_t> guest;  ///< Absent if the whole guest runs at `shift`.
  int sign = 1;
  Expr shift;
  Axis merged;

  Placement place(const Member& guest_member) const;
};

/// Nodes that will become one loop nest. It grows on summaries alone and is turned into a node once, at the end.
class Group {
 public:
  /// A group of one. `axes` are those of the nest's loops that may move outermost.
  Group(Nest nest, const std::vector<const Loop*>& axes, PassContext& context);

  const std::list<Member>& members() const { return members_; }
  const std::vector<Axis>& axes() const { return axes_; }
  const std::vector<Touches>& storages() const { return storages_; }
  const Touches* find(const std::string& storage) const;
  /// The accesses that resolve conflicts.
  const std::vector<Touch>& updates() const { return updates_; }
  /// The member that stands for the group in messages: of those with a loop on every axis, the one that moves most
  /// bytes.
  const Member& lead() const { return *lead_; }
  double traffic() const { return traffic_; }
  std::size_t weight() const { return members_.size() + storages_.size(); }
  /// Whether a long map is left inside its axes.
  bool has_inner_map() const { return has_inner_map_; }
  bool has_call() const { return has_call_; }
  bool has_tree_order() const { return has_tree_order_; }

  /// Takes over the guest's members. Only the matched axes remain.
  void absorb(Group&& guest, const std::vector<AxisMatch>& matches, bool guest_runs_first);

  NodePtr to_node() const;

 private:
  void add_touches(Touches&& more);

  std::list<Member> members_;  // In the order in which they run. Touches point into it.
  const Member* lead_ = nullptr;
  double lead_traffic_ = 0;
  std::vector<Axis> axes_;
  std::vector<Touches> storages_;
  std::unordered_map<std::string, std::size_t> positions_;
  std::vector<Touch> updates_;
  double traffic_ = 0;
  bool has_inner_map_ = false;
  bool has_call_ = false;
  bool has_tree_order_ = false;
};

}  // namespace sdfuse::core
