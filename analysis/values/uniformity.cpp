#include "analysis/values/uniformity.h"

#include <utility>

#include "analysis/values/flow.h"
#include "graph/kinds.h"

namespace sdfuse::core {

Uniformity::Uniformity(const NodePtr& map) : index_(map->as<Loop>()->index), effects_(map) {
  const Body& body = map->as<Loop>()->body;
  for_each_local(body, [&](const ContainerPtr& local) { locals_.insert(local->name); });
  for (std::size_t known = locals_.size() + 1; known != varying_.size();) {
    known = varying_.size();
    FlowWalk::walk(body);
  }
}

bool Uniformity::is_uniform(const Expr& expr) const {
  return !any_part(expr, [&](const Expr& part) {
    if (part.is(Op::Variable)) return part.name() == index_;
    if (!part.is(Op::Load)) return false;
    return locals_.contains(part.name()) ? varying_.contains(part.name()) : effects_.changes(*part.container());
  });
}

bool Uniformity::is_gather(const Expr& memlet) const {
  return std::ranges::any_of(memlet.operands(), [&](const Expr& subscript) {
    return any_part(subscript, [&](const Expr& part) { return part.is(Op::Load) && !is_uniform(part); });
  });
}

bool Uniformity::has_uniform_control(const Node& node) const {
  if (const auto* branch = node.as<Branch>()) return is_uniform(branch->condition);
  // Lanes would leave a while, or a loop with a break, at different times.
  const auto* loop = node.as<Loop>();
  return loop != nullptr && is_uniform(loop->begin) && is_uniform(loop->end) && !breaks_out(loop->body);
}

bool Uniformity::differs_by_exits(const Node& node) const {
  if (const auto* repeated = node.as<While>()) {
    const auto diverges = [&](const Node& part) { return is_loop(part) && !has_uniform_control(part); };
    return any_node(repeated->body, is_loop) && !any_node(repeated->body, diverges);
  }
  const auto* loop = node.as<Loop>();
  return loop != nullptr && is_uniform(loop->begin) && is_uniform(loop->end) && breaks_out(loop->body) &&
         !any_node(loop->body, is_loop);
}

void Uniformity::add_varying(const std::string& name) {
  locals_.insert(name);
  varying_.insert(name);
}

NodePtr Uniformity::visit(const NodePtr& node) {
  const auto* tasklet = node->as<Tasklet>();
  const bool varies =
      has_diverged_ || tasklet == nullptr || !is_uniform(tasklet->target) || !is_uniform(tasklet->value);
  for_each_expr(*node, [&](const Expr& expr, Use use) {
    if (varies && writes(use) && locals_.contains(expr.name())) varying_.insert(expr.name());
  });
  const bool had_diverged = std::exchange(has_diverged_, has_diverged_ || !has_uniform_control(*node));
  FlowWalk::visit(node);
  has_diverged_ = had_diverged;
  return node;
}

}  // namespace sdfuse::core
