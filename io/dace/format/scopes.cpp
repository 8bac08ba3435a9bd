#include "io/dace/format/scopes.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

namespace sdfuse::core::dace {
namespace {

using Kind = DataNode::Kind;
constexpr int kTop = -1;

std::vector<int> topological_order(const State& state) {
  // A copy runs with the access node that it fills, and those go first, as in DaCe's generated code.
  using Ranked = std::pair<bool, int>;
  std::priority_queue<Ranked, std::vector<Ranked>, std::greater<>> ready;
  const auto release = [&](int node) { ready.emplace(state.nodes[node].kind != Kind::Access, node); };
  std::vector<std::size_t> waiting;
  for (const DataNode& node : state.nodes) {
    if (node.inputs.empty()) release(static_cast<int>(waiting.size()));
    waiting.push_back(node.inputs.size());
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top().second);
    ready.pop();
    for (const int edge : state.nodes[order.back()].outputs) {
      if (const int target = state.edges[edge].target; --waiting[target] == 0) release(target);
    }
  }
  if (order.size() != state.nodes.size()) throw Error("the dataflow has a cycle");
  return order;
}

bool is_map_boundary(const DataNode& node) { return node.kind == Kind::MapEntry || node.kind == Kind::MapExit; }

}  // namespace

Scopes scopes_of(const State& state) {
  Scopes scopes{{}, std::vector<std::vector<int>>(state.nodes.size())};
  std::vector<int> scope(state.nodes.size(), kTop);        // Where each node is.
  std::vector<int> scope_after(state.nodes.size(), kTop);  // Where its successors are.
  for (const int id : topological_order(state)) {
    const DataNode& node = state.nodes[id];
    if (!node.inputs.empty()) scope[id] = scope_after[state.edges[node.inputs[0]].source];
    const auto leaves_scope = [&](int edge) { return scope_after[state.edges[edge].source] != scope[id]; };
    if (std::ranges::any_of(node.inputs, leaves_scope) || (node.kind == Kind::MapExit && scope[id] == kTop)) {
      throw Error("an edge into node " + std::to_string(id) + " crosses the boundary of a map");
    }
    if (node.kind == Kind::MapExit) {
      scope_after[id] = scope[scope[id]];
      scopes.inside[scope[id]].push_back(id);
    } else {
      scope_after[id] = node.kind == Kind::MapEntry ? id : scope[id];
      (scope[id] == kTop ? scopes.top : scopes.inside[scope[id]]).push_back(id);
    }
  }
  return scopes;
}

int path_source(const State& state, const DataEdge& edge) {
  const DataEdge* at = &edge;
  while (is_map_boundary(state.nodes[at->source]) && at->source_connector.starts_with("OUT_")) {
    const std::string connector = "IN_" + at->source_connector.substr(4);
    const std::vector<int>& inputs = state.nodes[at->source].inputs;
    const auto found =
        std::ranges::find_if(inputs, [&](int e) { return state.edges[e].target_connector == connector; });
    if (found == inputs.end()) throw Error("no edge arrives at the connector '" + connector + "'");
    at = &state.edges[*found];
  }
  return at->source;
}

int path_target(const State& state, const DataEdge& edge) {
  const DataEdge* at = &edge;
  while (is_map_boundary(state.nodes[at->target]) && at->target_connector.starts_with("IN_")) {
    const std::string connector = "OUT_" + at->target_connector.substr(3);
    const std::vector<int>& outputs = state.nodes[at->target].outputs;
    const auto found =
        std::ranges::find_if(outputs, [&](int e) { return state.edges[e].source_connector == connector; });
    if (found == outputs.end()) throw Error("no edge leaves the connector '" + connector + "'");
    at = &state.edges[*found];
  }
  return at->target;
}

void survey_access_nodes(const Region& region, std::map<std::string, Accesses>& found) {
  for (const Block& block : region.blocks) {
    survey_access_nodes(block.region, found);
    for (const Arm& arm : block.arms) survey_access_nodes(arm.region, found);
    for (const DataNode& node : block.state.nodes) {
      if (node.kind != Kind::Access) continue;
      Accesses& accesses = found.try_emplace(split_path(node.text).first, Accesses{.only_state = &block}).first->second;
      accesses.set_zero |= node.set_zero;
      if (accesses.only_state != &block) accesses.only_state = nullptr;
    }
    try {
      for (const int id : scopes_of(block.state).top) {
        const DataNode& node = block.state.nodes[id];
        if (node.kind == Kind::Access) found.at(split_path(node.text).first).outside_maps = true;
      }
    } catch (const Error& error) {
      throw PlacedError("state '" + block.label + "'", block.location, error.what());
    }
  }
}

}  // namespace sdfuse::core::dace
