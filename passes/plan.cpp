#include "passes/plan.h"

namespace sdfuse::core {

bool carry_out(Answer answer, Edits& edits, PassContext& context) {
  if (auto* refusal = std::get_if<Remark>(&answer)) context.refused(std::move(*refusal));
  auto* plan = std::get_if<Plan>(&answer);
  if (plan == nullptr || !context.approve(std::move(plan->remark))) return false;
  plan->rewrite(edits);
  return true;
}

Body at_each_node(const Sequence& sequence, Rule rule, NodeQuery query) {
  Edits edits;
  bool has_changed = false;
  for (std::size_t position = 0; position < sequence.body.nodes.size() && sequence.context.allows(rule); ++position) {
    if (sequence[position]->as<Tasklet>() != nullptr) continue;
    has_changed |= carry_out(query(sequence, position), edits, sequence.context);
  }
  return has_changed ? edits.apply(sequence.body) : sequence.body;
}

Body at_each_array(const Sequence& sequence, ArrayQuery query) {
  Edits edits;
  bool has_changed = false;
  for (const ContainerPtr& local : sequence.body.locals) {
    if (local->is_scalar() || local->space != Space::Unassigned || sequence.dataflow().users_of(local->name) == nullptr)
      continue;
    has_changed |= carry_out(query(sequence, local), edits, sequence.context);
  }
  return has_changed ? edits.apply(sequence.body) : sequence.body;
}

}  // namespace sdfuse::core
