#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "io/lower/context.h"

// Control flow on its way from a graph of blocks to a tree: nested already, but with jumps.
namespace sdfuse::core::lower {

struct Step;
using Flow = std::vector<Step>;

struct Step {
  enum class Kind : std::uint8_t {
    Node,
    If,
    Loop,  ///< Repeats `body` until a jump leaves it, or else as `header` says.
    Jump,  ///< To a label further on in the same sequence or one around it.
    Label,
  };
  Kind kind = Kind::Node;
  int label = 0;
  bool is_range = false;  ///< Of a loop: it stands for a `for` over a range of Python.
  NodePtr node;
  Expr condition;
  Flow body;
  Flow otherwise;
  SourceLocation location;           ///< Of a branch or a loop. If unknown, that of its first statement is taken.
  std::optional<Loop> header;        ///< Of a counted loop. Its own body is ignored.
  std::vector<ContainerPtr> locals;  ///< What each iteration of a loop has afresh.

  static Step jump(int label) { return {.kind = Kind::Jump, .label = label}; }
  static Step place(int label) { return {.kind = Kind::Label, .label = label}; }
  static Step branch(Expr condition, Flow then, Flow otherwise = {}) {
    return {.kind = Kind::If,
            .condition = std::move(condition),
            .body = std::move(then),
            .otherwise = std::move(otherwise)};
  }
  static Step loop(Flow body, bool is_range = false) {
    return {.kind = Kind::Loop, .is_range = is_range, .body = std::move(body)};
  }
};

/// Where `break` and `continue` jump to. Both are 0 outside all loops.
struct LoopLabels {
  int exit = 0;
  int next = 0;
};

/// Blocks and the edges between them, each known by its position. Control takes the first edge whose condition holds,
/// and one without a condition last. Where it can take none, it leaves the graph.
struct ControlGraph {
  struct Edge {
    int source = 0;
    int target = 0;
    bool has_condition = false;
    bool has_code = false;
  };
  int blocks = 0;
  int start = 0;
  std::vector<Edge> edges;

  // These convert the parts, and are called in the order of the result.
  std::function<void(int block, Flow&)> block;
  std::function<Expr(int edge)> condition;
  std::function<void(int edge, Flow&)> edge_code;
  /// Step::is_range, for the loop that starts with this block.
  std::function<bool(int block)> starts_range;
};

/// Appends the graph to `flow`, with its cycles as loops and its forks as branches. Declares what it needs in `scope`.
void structure(Context& context, const ControlGraph& graph, Body& scope, Flow& flow);

/// Turns each jump into nothing, a Break, or failing those a flag that skips what lies between.
Body without_jumps(Context& context, const Flow& flow);

}  // namespace sdfuse::core::lower
