#include "viz/grouping.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "analysis/dataflow/dataflow.h"
#include "graph/traverse.h"

namespace sdfuse::core::viz {
namespace {

using Nodes = std::span<const NodePtr>;
/// Positions at which parts start.
using Cuts = std::vector<std::size_t>;

constexpr std::size_t kMostSteps = 16;
constexpr std::size_t kMostStepsOfFewLines = 10;  // Source lines make good groups, so those are used sooner.
constexpr std::size_t kMostGroups = 8;

bool share_a_line(const Node& a, const Node& b) {
  return a.origin.location.known() && a.origin.location.line == b.origin.location.line;
}

Cuts cuts_between_lines(Nodes nodes) {
  Cuts cuts;
  for (std::size_t i = 1; i < nodes.size(); ++i) {
    if (!share_a_line(*nodes[i - 1], *nodes[i])) cuts.push_back(i);
  }
  return cuts;
}

// For each position, how many reads after it take their value from a write before it.
std::vector<int> values_crossing(Nodes nodes, const Dataflow& dataflow) {
  std::vector<int> changes(nodes.size() + 1);
  for (const Dataflow::Edge& edge : dataflow.edges()) {
    if (edge.kind != Dataflow::Edge::Kind::Flow) continue;
    ++changes[edge.from + 1];
    --changes[edge.to + 1];
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes;
}

/// The member of a sequence that holds the most nodes.
struct Bulk {
  std::size_t position = 0;
  std::size_t nodes = 0;
  double share = 0;
};

Bulk bulk_of(Nodes nodes) {
  Bulk bulk;
  std::size_t total = 0;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    std::size_t size = 0;
    for_each_node(*nodes[i], [&](const Node&) { ++size; });
    if (size > bulk.nodes) bulk = {i, size};
    total += size;
  }
  bulk.share = static_cast<double>(bulk.nodes) / static_cast<double>(std::max<std::size_t>(1, total));
  return bulk;
}

// One cut near each even division, where it does least harm.
Cuts even_cuts(Nodes nodes, const Dataflow& dataflow) {
  const std::vector<int> crossing = values_crossing(nodes, dataflow);
  const std::size_t groups = std::min(kMostGroups, 2 * nodes.size() / kMostGroups);
  const auto harm = [&](std::size_t cut) {
    return std::tuple(share_a_line(*nodes[cut - 1], *nodes[cut]), crossing[cut]);
  };
  Cuts cuts;
  for (std::size_t group = 1; group < groups; ++group) {
    const auto half_way_to = [&](std::size_t division) { return (2 * division - 1) * nodes.size() / (2 * groups); };
    std::size_t best = half_way_to(group) + 1;
    for (std::size_t cut = best; cut < half_way_to(group + 1); ++cut) {
      if (harm(cut) < harm(best)) best = cut;
    }
    cuts.push_back(best);
  }
  return cuts;
}

// A member with most of the program inside it stays in view, and if it has nearly all, the rest steps back.
Cuts cuts_of(Nodes nodes, const Dataflow& dataflow) {
  const Bulk bulk = bulk_of(nodes);
  if (bulk.share > 0.9 && bulk.nodes > 2 * kMostSteps && nodes.size() > kMostGroups / 2)
    return {bulk.position, bulk.position + 1};
  Cuts cuts = cuts_between_lines(nodes);
  const bool has_few_lines = !cuts.empty() && cuts.size() < kMostGroups;
  if (nodes.size() <= (has_few_lines ? kMostStepsOfFewLines : kMostSteps)) {
    cuts.resize(nodes.size());
    std::iota(cuts.begin(), cuts.end(), 0);
  } else if (!has_few_lines) {
    cuts = even_cuts(nodes, dataflow);
  }
  if (bulk.share > 0.5) cuts.insert(cuts.end(), {bulk.position, bulk.position + 1});
  return cuts;
}

}  // namespace

std::vector<Nodes> split_into_groups(Nodes nodes, const Dataflow& dataflow) {
  Cuts cuts = cuts_of(nodes, dataflow);
  cuts.push_back(nodes.size());
  std::ranges::sort(cuts);
  std::vector<Nodes> parts;
  std::size_t start = 0;
  for (const std::size_t end : cuts) {
    if (end > start) parts.push_back(nodes.subspan(start, end - start));
    start = end;
  }
  return parts;
}

}  // namespace sdfuse::core::viz
