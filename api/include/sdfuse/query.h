#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sdfuse/explain.h"

// Questions about a program as it stands. Nodes are named by number, as in Place::node. Where the optimizer has made
// copies of a node, the number names the first.
#pragma GCC visibility push(default)
namespace sdfuse {

struct Loop {
  Place place;
  std::string index;
  bool parallel = false;
  int parent = 0;  ///< The loop around it, or 0.
};
/// The maps and ordered loops, in reading order.
std::vector<Loop> loops(const Program& program);

struct Effect {
  std::string container;
  bool reads = false;
  bool writes = false;
  std::string text;  ///< Such as `write t[i + 1]`.
  Place place;
};
/// Each access in a node, or for 0 in the whole program, to a container that is declared outside it.
std::vector<Effect> effects(const Program& program, int node = 0);

struct Dependence {
  Effect first;
  Effect second;
  std::string witness;  ///< A pair of iterations that touch one element, if the solver finds one.
};
/// The pairs of accesses, one of them a write, that may touch one element. `first` and `second` are nodes of one
/// sequence, or both one loop, whose different iterations are then meant.
std::vector<Dependence> dependences(const Program& program, int first, int second);

/// Why two loops of one sequence cannot be merged, or nothing if that is legal. Whether it pays is not asked.
std::optional<Refusal> why_not_fuse(const Program& program, int first, int second, const Options& options = {});

/// The dataflow graph of one sequence of nodes.
struct Dataflow {
  struct Memlet {
    std::string container;
    /// Boxes that hold the elements, with an index such as `i + 1` or a range such as `0:N` for each dimension.
    std::vector<std::vector<std::string>> subsets;
  };
  struct Node {
    Place place;
    std::string kind;  ///< As the JSON format names it.
    std::vector<Memlet> reads;
    std::vector<Memlet> writes;
    std::vector<int> bodies;  ///< The sequences inside it, as positions in the list of all.
  };
  struct Edge {
    int from = 0;  ///< A position in `nodes`.
    int to = 0;
    std::string kind;       ///< `flow`, `anti`, `output` or `control`.
    std::string container;  ///< As `to` names it. Empty for `control`.
  };

  std::vector<Node> nodes;
  /// Any order of the nodes that keeps these computes the same. An edge that a path implies may be left out.
  std::vector<Edge> edges;
};

/// One for each sequence, starting with the program's body.
std::vector<Dataflow> dataflow(const Program& program);

/// The program's name, symbols, parameters and loops, as JSON.
std::string describe(const Program& program);
std::string to_json(const std::vector<Effect>& effects);
std::string to_json(const std::vector<Dependence>& dependences);
std::string to_json(const std::optional<Refusal>& refusal);
std::string to_json(const std::vector<Dataflow>& sequences);

}  // namespace sdfuse
#pragma GCC visibility pop
