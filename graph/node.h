#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/container.h"
#include "graph/error.h"
#include "graph/expr.h"

namespace sdfuse::core {

struct Node;
using NodePtr = std::shared_ptr<const Node>;

/// A sequence, and the transients it declares. Each execution gets them afresh, with unspecified values.
struct Body {
  std::vector<ContainerPtr> locals;
  std::vector<NodePtr> nodes;

  /// Whether both hold the very same objects.
  bool operator==(const Body&) const = default;
};

/// The leaf of the graph: `target = value`. The Loads in `value` are its incoming memlets.
struct Tasklet {
  Expr target;  ///< A Load that names the element written.
  Expr value;
  /// Conflict resolution: `target = op(target, value)` as one indivisible step, so that iterations of a map may update
  /// one element, in any order. One of Add, Mul, Min, Max (integers), FMin, FMax (floats), BitAnd, BitOr and BitXor.
  std::optional<Op> resolve;
  /// If not 0, the values of this many directly enclosing maps, taken row by row, are folded in the fixed tree order
  /// and `target` is then updated once. Those maps are rectangular and `target` does not depend on them.
  int tree_depth = 0;
};

enum class LoopKind : std::uint8_t {
  Map,  ///< No iteration touches an element that another writes, except through updates with one `resolve`.
  For,  ///< Ordered.
};

/// What the schedule has made of a map. It never changes what the map computes.
struct Mapping {
  enum class Level : std::uint8_t {
    None,   ///< Run one iteration after another.
    Grid,   ///< CPU threads, or CUDA blocks.
    Block,  ///< CPU vector lanes, or the threads of a CUDA block.
  };
  Level level = Level::None;
  int axis = 0;   ///< CUDA's x, y or z.
  int width = 0;  ///< The workers that share the iterations; 0 leaves their number to the target.

  bool operator==(const Mapping&) const = default;
};

/// Python's `range(begin, end, step)`. The bounds are evaluated once, before the first iteration.
struct Loop {
  LoopKind kind = LoopKind::Map;
  std::string index;
  Expr begin;
  Expr end;
  std::int64_t step = 1;
  Body body;
  Mapping mapping;
  /// Of a For: its author asserts that it may be a map, given scratch of its own for each iteration.
  bool independent = false;

  bool is_map() const { return kind == LoopKind::Map; }
};

struct While {
  Expr condition;
  Body body;
};

struct Branch {
  Expr condition;
  Body then;
  Body otherwise;
};

/// Leaves the innermost loop, which must be a For or a While.
struct Break {};

/// Members that may run in any order or at once, launched together.
struct Pack {
  Body members;  ///< Declares nothing.
};

/// Element (r, c) is `origin` with r added to subscript `row_dim` and c to subscript `column_dim`.
struct MatrixView {
  Expr origin;  ///< A Load.
  int row_dim = 0;
  int column_dim = 1;
};

/// `c = a @ b` on floats of one type, summed in any order. `c` shares its container with neither operand.
struct MatMul {
  MatrixView a;  ///< rows x depth
  MatrixView b;  ///< depth x columns
  MatrixView c;  ///< rows x columns
  Expr rows;
  Expr columns;
  Expr depth;
};

struct CallArgument {
  /// By value, or as a pointer to a container, all of which the callee may then use in this way.
  enum class Mode : std::uint8_t { Value, Read, ReadWrite };
  Mode mode = Mode::Value;
  Expr value;  ///< For a pointer, the Load of the container's first element.
};

/// Foreign code: `extern "C" void function(...)`. Calls keep their number and order, and are never inside a map.
struct Call {
  std::string function;
  std::vector<CallArgument> arguments;
};

/// Placed by the schedule: the threads of a block wait for each other.
struct Barrier {};

/// Placed by the schedule: copies one element from the device to the host and waits for it.
struct Transfer {
  Expr target;  ///< A Load.
  Expr source;  ///< A Load.
};

/// Which node of the input this one stems from. Rewrites keep it, and copies of a node share it.
struct Origin {
  int id = 0;
  SourceLocation location;
};

using NodeKind = std::variant<Tasklet, Loop, While, Branch, Break, Pack, MatMul, Call, Barrier, Transfer>;

struct Node {
  Origin origin;
  NodeKind kind;

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&kind);
  }
};

NodePtr make_node(Origin origin, NodeKind kind);

/// The number of iterations, which is negative for some empty ranges.
Expr trip_count(const Loop& loop);
/// The condition that `value` is one of the loop's index values.
Expr in_range(const Loop& loop, const Expr& value);
/// The value that leaves every other unchanged under `resolve`: -0.0 for a float sum, NaN for FMin and FMax.
Value identity_of(Op resolve, Type type);

/// For std::visit with one lambda per kind.
template <typename... Arms>
struct Overloaded : Arms... {
  using Arms::operator()...;
};
template <typename... Arms>
Overloaded(Arms...) -> Overloaded<Arms...>;

}  // namespace sdfuse::core
