#pragma once

#include <optional>
#include <vector>

#include "graph/make.h"
#include "passes/loops/accumulate.h"
#include "passes/schedule/context.h"

// Updates that different iterations of a map make to one element.
namespace sdfuse::core::cpu {

/// Whether two iterations of the map may update one element.
bool is_contended(const NodePtr& map, const Place& place, ScheduleContext& context);

/// Updates of one part of a container with one operation. They can go to a private copy that is added in afterwards.
struct Reduction {
  ContainerPtr container;
  Op op;
  /// For each dimension, the subscript if it is the same throughout the map.
  std::vector<Expr> fixed;
  std::vector<const Node*> tasklets;
  bool is_conditional = false;  ///< Some iteration may make none of the updates.

  bool is_single_element() const;
  Expr identity() const { return Expr::constant(identity_of(op, container->type)); }
};

/// The reductions that account for all contention in the map. Fails if a contended element may also be accessed in
/// another way, or if the floating-point mode forbids regrouping.
std::optional<std::vector<Reduction>> find_reductions(const NodePtr& map, const Place& place, ScheduleContext& context);

/// `body`, in which the updates of reduction number `n` go to `target(n, their old target)`.
Body redirected(const Body& body, const std::vector<Reduction>& reductions,
                const std::function<Expr(std::size_t, const Expr&)>& target);

}  // namespace sdfuse::core::cpu
