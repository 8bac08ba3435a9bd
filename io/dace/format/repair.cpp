#include "io/dace/format/repair.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "graph/limits.h"
#include "io/dace/format/scopes.h"

namespace sdfuse::core::dace {
namespace {

using Kind = DataNode::Kind;

void for_each_block(Region& region, const std::function<void(Block&)>& visit) {
  for (Block& block : region.blocks) {
    visit(block);
    for_each_block(block.region, visit);
    for (Arm& arm : block.arms) for_each_block(arm.region, visit);
  }
}

/// DaCe joins the states that write and read a view without an edge between the two nodes.
void order_accesses(State& state, const std::set<std::string>& names) {
  std::map<std::string, int> last_write;
  for (int id = 0; id < std::ssize(state.nodes); ++id) {
    const DataNode& node = state.nodes[id];
    if (node.kind != Kind::Access || !names.contains(node.text)) continue;
    if (!node.inputs.empty()) {
      last_write[node.text] = id;
    } else if (last_write.contains(node.text)) {
      state.add_edge({.source = last_write.at(node.text), .target = id});
    }
  }
}

/// The result of `np.flip(view)` is marked as a view too.
void adopt_unbound_views(Graph& graph) {
  std::set<std::string> bound;
  std::set<std::string> unbound;
  for_each_block(graph.region, [&](const Block& block) {
    const State& state = block.state;
    for (const DataNode& node : state.nodes) {
      const auto data = node.kind == Kind::Access ? graph.data.find(node.text) : graph.data.end();
      if (data == graph.data.end() || data->second.kind != Descriptor::Kind::View) continue;
      const auto has_mark = [&](int e) { return state.edges[e].source_connector == "views"; };
      const auto is_marked = [&](int e) { return state.edges[e].target_connector == "views"; };
      const auto is_computed = [&](int e) { return state.nodes[state.edges[e].source].kind == Kind::MapExit; };
      // Older files bind a view by any edge to an access node.
      const auto is_passed_on = [&](int e) {
        const Kind next = state.nodes[state.edges[e].target].kind;
        return next == Kind::Access || next == Kind::MapExit;
      };
      if (std::ranges::any_of(node.outputs, has_mark) || std::ranges::any_of(node.inputs, is_marked)) {
        bound.insert(node.text);
      } else if (std::ranges::any_of(node.inputs, is_computed) && std::ranges::none_of(node.outputs, is_passed_on)) {
        unbound.insert(node.text);
      }
    }
  });
  std::erase_if(unbound, [&](const std::string& name) { return bound.contains(name); });
  for (const std::string& name : unbound) graph.data.at(name).kind = Descriptor::Kind::Array;
  for_each_block(graph.region, [&](Block& block) { order_accesses(block.state, unbound); });
}

/// An access node stands for one version of its array. When DaCe drops a copy such as `old = a.copy()`, readers of
/// the old version may be left without a path to the node that writes the next.
class VersionOrder {
 public:
  VersionOrder(State& state, const Scopes& scopes) : state_(state), other_end_(state.nodes.size(), kNone) {
    for (const int entry : scopes.top) {
      for (const int id : scopes.inside[entry]) {
        if (state.nodes[id].kind == Kind::MapExit) other_end_[other_end_[entry] = id] = entry;
      }
    }
  }

  // Without a path from the old version to the new, only their numbers tell which is which, so that comes second.
  void add_edges(const std::vector<int>& top) {
    for (const bool needs_path : {true, false}) add_edges(top, needs_path);
  }

 private:
  static constexpr int kNone = -1;

  void add_edges(const std::vector<int>& top, bool needs_path) {
    std::map<std::string, std::vector<int>> current;  // The access nodes since the last write.
    for (const int id : top) {
      if (state_.nodes[id].kind != Kind::Access) continue;
      std::vector<int>& earlier = current[state_.nodes[id].text];
      const std::vector<int> writers = neighbours(id, false);
      if (!writers.empty()) {
        std::vector<int> readers;
        for (const int version : earlier) {
          const std::vector<int> own = neighbours(version, true);
          if (needs_path ? own.size() > 1 && from(version).contains(id) : version < id)
            readers.insert(readers.end(), own.begin(), own.end());
        }
        for (const int writer : writers) put_before(readers, writer);
        earlier.clear();
      }
      earlier.push_back(id);
    }
  }

  /// Where the readers of an access node end, or where its writers start, also beyond views.
  std::vector<int> neighbours(int access, bool readers) {
    std::vector<int> found;
    for (std::vector<int> pending{access}; !pending.empty();) {
      const int id = pending.back();
      pending.pop_back();
      for (const int position : readers ? state_.nodes[id].outputs : state_.nodes[id].inputs) {
        count_step();
        const DataEdge& edge = state_.edges[position];
        const int far = readers ? edge.target : edge.source;
        if (edge.memlet.data.empty() || (readers ? edge.source_connector : edge.target_connector) == "views") continue;
        if ((readers ? edge.target_connector : edge.source_connector) == "views") {
          pending.push_back(far);
        } else if (!readers && state_.nodes[far].kind == Kind::Access) {
          found.push_back(id);  // A copy runs with the node that it fills.
        } else {
          found.push_back(other_end_[far] == kNone ? far : other_end_[far]);
        }
      }
    }
    return found;
  }

  /// The node, and all that it leads to.
  std::set<int> from(int start) {
    std::set<int> later{start};
    for (std::vector<int> pending{start}; !pending.empty();) {
      const DataNode& node = state_.nodes[pending.back()];
      pending.pop_back();
      for (const int edge : node.outputs) {
        count_step();
        if (later.insert(state_.edges[edge].target).second) pending.push_back(state_.edges[edge].target);
      }
    }
    return later;
  }

  void put_before(const std::vector<int>& readers, int writer) {
    if (readers.empty()) return;
    const std::set<int> later = from(writer);
    for (const int reader : readers) {
      count_step();
      if (!later.contains(reader)) state_.add_edge({.source = reader, .target = writer});
    }
  }

  void count_step() {
    constexpr int kMostSteps = 60'000'000;
    if (++steps_ > kMostSteps || std::ssize(state_.edges) > std::ptrdiff_t{2} * kMaxNodes)
      refuse("a state with this many versions of its arrays");
  }

  State& state_;
  std::vector<int> other_end_;  ///< The exit of each outermost map's entry, and the reverse.
  int steps_ = 0;
};

void order_versions(Block& block) {
  try {
    const Scopes scopes = scopes_of(block.state);
    VersionOrder(block.state, scopes).add_edges(scopes.top);
  } catch (const Error& error) {
    throw PlacedError("state '" + block.label + "'", block.location, error.what());
  }
}

}  // namespace

void repair(Graph& graph) {
  adopt_unbound_views(graph);
  for_each_block(graph.region, order_versions);
}

}  // namespace sdfuse::core::dace
