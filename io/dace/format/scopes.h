#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/dace/format/sdfg.h"

// The shape of a state's dataflow graph: scopes, execution order and memlet paths.
namespace sdfuse::core::dace {

struct Scopes {
  /// The nodes outside all maps, in execution order. A map is there as its entry.
  std::vector<int> top;
  /// For each map entry, the nodes directly inside, likewise.
  std::vector<std::vector<int>> inside;
};

/// Where the edges leave a choice, nodes keep the order in which they were made, which follows the source.
Scopes scopes_of(const State& state);

/// The node where the edge's data comes from, or goes to, beyond any map entries and exits.
int path_source(const State& state, const DataEdge& edge);
int path_target(const State& state, const DataEdge& edge);

/// Where the access nodes of one array or structure are.
struct Accesses {
  bool outside_maps = false;
  bool set_zero = false;
  const Block* only_state = nullptr;  ///< Null if they are in several.
};
void survey_access_nodes(const Region& region, std::map<std::string, Accesses>& found);

}  // namespace sdfuse::core::dace
