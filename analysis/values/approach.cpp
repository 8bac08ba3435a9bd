#include "analysis/values/approach.h"

#include <algorithm>
#include <ranges>

#include "graph/kinds.h"

namespace sdfuse::core {
namespace {

bool may_write(const Node& root, const Container& container) {
  return any_node(root, [&](const Node& node) {
    bool found = false;
    for_each_expr(node, [&](const Expr& expr, Use use) {
      found = found || (writes(use) && storage_of(*expr.container()) == storage_of(container));
    });
    return found;
  });
}

const Node* last_writer(std::span<const NodePtr> nodes, const Container& container) {
  for (const NodePtr& node : std::views::reverse(nodes)) {
    if (may_write(*node, container)) return node.get();
  }
  return nullptr;
}

std::size_t position_of(std::span<const NodePtr> nodes, const Node& node) {
  return static_cast<std::size_t>(std::ranges::find(nodes, &node, &NodePtr::get) - nodes.begin());
}

}  // namespace

// One node may stand twice in a sequence, or inside a pack, and then this errs toward more nodes.
std::span<const NodePtr> Approach::nodes_before(int depth) const {
  const Scope& scope = *scopes_[depth - 1];
  const std::span nodes(bodies_of(*scope.node)[scope.otherwise ? 1 : 0]->nodes);
  const Node* next = depth < std::ssize(scopes_) ? scopes_[depth]->node : site_.node;
  return std::ranges::count(nodes, next, &NodePtr::get) == 1 ? nodes.first(position_of(nodes, *next)) : nodes;
}

bool Approach::is_written_inside(int depth, const Container& container) const {
  for (; depth <= std::ssize(scopes_); ++depth) {
    if (const Node& node = *scopes_[depth - 1]->node; is_loop(node)) return may_write(node, container);
    if (last_writer(nodes_before(depth), container) != nullptr) return true;
  }
  return false;
}

bool Approach::is_written_since(int depth, const Node& node, const Container& container) const {
  const std::span<const NodePtr> before = nodes_before(depth);
  const std::size_t position = position_of(before, node);
  return last_writer(before.subspan(position < before.size() ? position : 0), container) != nullptr ||
         is_written_inside(depth + 1, container);
}

Expr Approach::constant_after(int depth, const Node& branch, bool otherwise, const Container& scalar) const {
  const std::span<const NodePtr> before = nodes_before(depth);
  const std::size_t position = position_of(before, branch);
  if (position == before.size() || last_writer(before.subspan(position + 1), scalar) != nullptr ||
      is_written_inside(depth + 1, scalar)) {
    return {};
  }
  const Node* writer = last_writer(bodies_of(branch)[otherwise ? 1 : 0]->nodes, scalar);
  if (writer == nullptr) writer = last_writer(before.first(position), scalar);
  const auto* tasklet = writer != nullptr ? writer->as<Tasklet>() : nullptr;
  const bool is_constant = tasklet != nullptr && !tasklet->resolve && tasklet->target.name() == scalar.name &&
                           tasklet->value.is(Op::Constant);
  return is_constant ? tasklet->value : Expr();
}

}  // namespace sdfuse::core
