#include "api/algorithms/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "api/algorithms/lower.h"
#include "graph/traverse.h"

namespace sdfuse::core::arrays {
namespace {

using algorithms::Split;

/// Which calls share loops. A group goes by the number of its first call.
class Groups {
 public:
  explicit Groups(const Optimized& optimized) {
    add_nests(optimized.program.body);
    // A call may have left no statement of its own, and then only the remarks tell where it went.
    for (const Remark& remark : optimized.remarks) {
      const bool is_fusion = remark.rule == Rule::FuseDomain || remark.rule == Rule::FuseInit ||
                             remark.rule == Rule::Recompute || remark.rule == Rule::Tile;
      if (!is_fusion || remark.refusal) continue;
      for (const Origin& origin : remark.nodes) join(call_of(remark.nodes.front()), call_of(origin));
    }
  }

  /// 0 for a call that was dropped.
  int of(int call) const { return group_.contains(call) ? group_.at(call) : 0; }

  std::vector<std::vector<int>> lists() const {
    std::map<int, std::vector<int>> members;
    for (const auto& [call, group] : group_) members[group].push_back(call);
    std::vector<std::vector<int>> result;
    result.reserve(members.size());
    for (auto& [group, calls] : members) result.push_back(std::move(calls));
    return result;
  }

 private:
  void add_nests(const Body& body) {
    for (const NodePtr& nest : body.nodes) {
      if (const auto* pack = nest->as<Pack>()) {
        add_nests(pack->members);
      } else if (nest->as<Loop>() != nullptr) {
        for_each_node(*nest, [&](const Node& node) { join(call_of(nest->origin), call_of(node.origin)); });
      } else {
        for (const Body* inner : bodies_of(*nest)) add_nests(*inner);
      }
    }
  }

  void join(int a, int b) {
    if (a == 0 || b == 0) return;
    const auto [kept, dropped] =
        std::minmax({group_.try_emplace(a, a).first->second, group_.try_emplace(b, b).first->second});
    if (kept == dropped) return;
    for (auto& [call, group] : group_) {
      if (group == dropped) group = kept;
    }
  }

  std::map<int, int> group_;
};

/// Collects one reason for each pair of groups, the first that is offered.
class Splits {
 public:
  Splits(const Structure& structure, const Groups& groups) : structure_(structure), groups_(groups) {}

  void add_refusals(const std::vector<Remark>& remarks, Rule rule) {
    for (const Remark& remark : remarks) {
      if (remark.rule != rule || !remark.refusal) continue;
      std::vector<int> calls;
      std::string message = remark.message;
      for (const AccessNote& access : remark.refusal->accesses) {
        calls.push_back(call_of(access.origin));
        message += fmt::format("; {} at {}", access.text, to_string(access.origin.location));
      }
      for (const Origin& origin : remark.nodes) calls.push_back(call_of(origin));
      for (const int call : calls) offer(calls.front(), call, std::string(name_of(remark.refusal->reason)), message);
    }
  }

  // The optimizer has no remark on loops that it never pairs.
  void add_shared_arrays() {
    std::map<int, int> last_user;
    for (int call = 1; call <= std::ssize(structure_.steps); ++call) {
      if (groups_.of(call) == 0) continue;
      for (const int operand : structure_.steps[call - 1].operands) {
        const int previous = std::exchange(last_user[operand], call);
        if (groups_.of(previous) == 0) continue;
        const bool has_phases = runs_in_phases(previous) || runs_in_phases(call);
        offer(
            previous, call, has_phases ? "phases" : "not-merged",
            fmt::format("{} and {} both use {}, but {}", label(previous), label(call), name_of(structure_, operand),
                        has_phases ? "a prefix sum runs in phases of its own" : "no enabled rule merges their loops"));
      }
    }
  }

  void add_neighbours(const std::vector<std::vector<int>>& lists) {
    for (std::size_t i = 1; i < lists.size(); ++i) {
      const int call = lists[i].front();
      if (std::ranges::any_of(explained_, [&](const auto& pair) { return pair.second == call; })) continue;
      offer(lists[i - 1].front(), call, "independent",
            fmt::format("the group of {} shares no array with an earlier one", label(call)));
    }
  }

  std::vector<Split> take() && {
    std::ranges::sort(splits_, {}, [](const Split& split) { return std::pair(split.second, split.first); });
    return std::move(splits_);
  }

 private:
  void offer(int a, int b, std::string reason, std::string message) {
    const std::pair pair = std::minmax({groups_.of(a), groups_.of(b)});
    if (pair.first == 0 || pair.first == pair.second || !explained_.insert(pair).second) return;
    splits_.push_back({std::min(a, b), std::max(a, b), std::move(reason), std::move(message)});
  }

  Function function_of(int call) const { return structure_.steps[call - 1].function; }
  std::string label(int call) const { return fmt::format("{}:{}", name_of(function_of(call)), call); }
  bool runs_in_phases(int call) const {
    const Family family = family_of(function_of(call));
    return family == Family::Scan || family == Family::Compact;
  }

  const Structure& structure_;
  const Groups& groups_;
  std::set<std::pair<int, int>> explained_;
  std::vector<Split> splits_;
};

}  // namespace

algorithms::Plan describe_fusion(const Structure& structure, const Optimized& optimized) {
  algorithms::Plan plan;
  for (const Structure::Step& step : structure.steps) plan.calls.emplace_back(name_of(step.function));
  const Groups groups(optimized);
  plan.groups = groups.lists();
  Splits splits(structure, groups);
  splits.add_refusals(optimized.remarks, Rule::FuseDomain);
  splits.add_refusals(optimized.remarks, Rule::Recompute);
  splits.add_shared_arrays();
  splits.add_neighbours(plan.groups);
  plan.splits = std::move(splits).take();
  return plan;
}

}  // namespace sdfuse::core::arrays
