#include "analysis/values/flow.h"

#include <algorithm>

#include "analysis/effects.h"
#include "graph/kinds.h"

namespace sdfuse::core {

Body FlowWalk::walk(const Body& body) {
  Body result{.locals = body.locals};
  result.nodes.reserve(body.nodes.size());
  for (const NodePtr& node : body.nodes) result.nodes.push_back(visit(node));
  return result;
}

NodePtr FlowWalk::visit(const NodePtr& node) {
  switch (control_of(*node)) {
    case Control::Straight: return evaluate(node);
    case Control::Choice: return choose(evaluate(node));
    case Control::Counted: return repeat(evaluate(node));
    case Control::Tested: return repeat(node);
    case Control::Concurrent: return fork(node);
    case Control::Exit: leave();
  }
  return node;
}

NodePtr FlowWalk::repeat(const NodePtr& loop) {
  return map_bodies(control_of(*loop) == Control::Tested ? evaluate(loop) : loop,
                    [&](const Body& body) { return walk(body); });
}

NodePtr FlowWalk::choose(const NodePtr& branch) {
  return map_bodies(branch, [&](const Body& arm) { return walk(arm); });
}

NodePtr FlowWalk::fork(const NodePtr& pack) {
  return map_bodies(pack, [&](const Body& members) { return FlowWalk::walk(members); });
}

void WriteClock::note_write(const Container& container) { written_at_[storage_of(container)] = ++now_; }

int WriteClock::written_at(const Container& container) const {
  const auto found = written_at_.find(storage_of(container));
  return found == written_at_.end() ? 0 : found->second;
}

bool WriteClock::is_unchanged_since(const Expr& expr, int time) const {
  if (!expr.has_load()) return true;
  return !(expr.is(Op::Load) && written_at(*expr.container()) >= time) && has_unchanged_operands(expr, time);
}

bool WriteClock::has_unchanged_operands(const Expr& expr, int time) const {
  return std::ranges::all_of(expr.operands(), [&](const Expr& operand) { return is_unchanged_since(operand, time); });
}

}  // namespace sdfuse::core
