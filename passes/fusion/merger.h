#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/dataflow/dataflow.h"
#include "analysis/dataflow/ordering.h"
#include "passes/fusion/merge_plan.h"
#include "passes/loops/nest.h"
#include "passes/plan.h"

namespace sdfuse::core {

/// The nodes of a sequence as groups that merge in pairs. A group is named by the position of one of its nodes.
class Merger {
 public:
  Merger(Body body, const Place& place, PassContext& context, Merge merge);

  const Dataflow& dataflow() const { return dataflow_; }
  bool has_loop(std::size_t node) const { return !nests_[node].loops().empty(); }
  bool has_map(std::size_t node) const;
  /// Whether it may become one iteration of a loop.
  bool is_statement(std::size_t node) const;

  /// The groups of two nodes, the earlier first.
  std::pair<std::size_t, std::size_t> groups_of(std::size_t a, std::size_t b);
  /// It changes whenever the group grows.
  std::size_t version(std::size_t group) const { return versions_[group]; }
  std::size_t merges() const { return merges_; }

  /// A plan's rewrite joins the two groups here, and must run before the next query.
  Answer query(std::size_t first, std::size_t second, const std::string* shared);
  /// What forbids the merge whatever the profit, with any storage to line the two up.
  std::optional<Refusal> obstacle(std::size_t first, std::size_t second);
  /// The sequence with a node for each group.
  Body result();

 private:
  Group& group(std::size_t node);
  Ordering& ordering();
  bool holds_sweep(std::size_t node, std::size_t other);
  void join(std::size_t first, std::size_t second, const Matches& matches, bool first_receives);

  const Body body_;
  const Place& place_;
  PassContext& context_;
  Merge merge_;
  const Dataflow& dataflow_;
  std::vector<Nest> nests_;
  std::vector<std::unique_ptr<Group>> groups_;
  std::vector<std::size_t> versions_;
  std::unique_ptr<Ordering> ordering_;  // Most sequences have no legal pair at all, and never need it.
  std::size_t merges_ = 0;
};

}  // namespace sdfuse::core
