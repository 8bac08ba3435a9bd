#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "io/dace/context.h"
#include "io/dace/sdfg.h"

// Control flow on its way from a state machine to a tree: nested already, but with jumps.
namespace sdfuse::core::dace {

struct Step;
using Flow = std::vector<Step>;

struct Step {
  enum class Kind : std::uint8_t {
    Node,
    If,
    Loop,  ///< Repeats `body` until a jump leaves it.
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

/// How the parts of a region are converted. They are called in the order of the result.
struct RegionParts {
  std::function<void(const Block&, Flow&)> block;
  std::function<Expr(const Transition&)> condition;
  std::function<void(const Transition&, Flow&)> assignments;
  Body& locals;  ///< Declares what the control flow itself needs.
};

/// Appends the region to `flow`, with its cycles as loops and its forks as branches.
void structure(Context& context, const Region& region, const RegionParts& parts, Flow& flow);

/// Turns each jump into nothing, a Break, or failing those a flag that skips what lies between.
Body without_jumps(Context& context, const Flow& flow);

}  // namespace sdfuse::core::dace
