#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/node.h"

namespace sdfuse::core {

// What kind of node this is.

/// How control passes through a node. Walks switch over this, so a new kind of node has to choose one.
enum class Control : std::uint8_t {
  Straight,    ///< It evaluates its expressions, and the next node follows.
  Exit,        ///< It leaves the innermost loop.
  Choice,      ///< It evaluates its expressions, then runs one of its bodies.
  Counted,     ///< It evaluates its expressions, then runs its body any number of times.
  Tested,      ///< It evaluates its expressions before each run of its body.
  Concurrent,  ///< The nodes of its body run in any order, or at once.
};
Control control_of(const Node& node);

/// As the JSON format spells it.
std::string_view kind_name(const Node& node);

/// A map, a for or a while.
bool is_loop(const Node& node);
/// Whether code that sdfuse does not generate does the node's work.
bool is_library_call(const Node& node);

bool is_map(const Node& node);
bool is_grid_map(const Node& node);
bool is_block_map(const Node& node);
/// Either of these two. Where the program's author has marked them, they are kept as written.
bool is_scheduled(const Node& node);

/// A tasklet that resolves conflicts.
bool is_update(const Node& node);
/// An update in the fixed tree order.
bool is_tree(const Node& node);

/// The body's one node, if it has that kind and the body declares nothing.
template <typename Kind>
const Kind* only(const Body& body) {
  return body.locals.empty() && body.nodes.size() == 1 ? body.nodes.front()->as<Kind>() : nullptr;
}

/// The loop and those directly inside it, as long as `joins` takes them and no body between declares anything.
std::vector<const Loop*> perfect_nest(const Loop& outermost, bool (*joins)(const Node&));

/// Whether updates of this type may resolve their conflicts with the operator.
bool resolves_conflicts(Op op, Type type);

}  // namespace sdfuse::core
