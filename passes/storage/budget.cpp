#include "passes/storage/budget.h"

#include <algorithm>

#include "analysis/analyses.h"
#include "analysis/dependence.h"
#include "analysis/updates.h"
#include "graph/linear.h"
#include "graph/names.h"
#include "graph/traverse.h"
#include "passes/storage/workspace.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

/// Finds the transients outside maps, and the outermost maps.
void split_at_maps(const Body& body, std::vector<ContainerPtr>& shared, std::vector<NodePtr>& maps) {
  shared.insert(shared.end(), body.locals.begin(), body.locals.end());
  for (const NodePtr& node : body.nodes) {
    if (const auto* loop = node->as<Loop>(); loop != nullptr && loop->is_map()) {
      maps.push_back(node);
      continue;
    }
    for (const Body* inner : bodies_of(*node)) split_at_maps(*inner, shared, maps);
  }
}

bool updates_array(const Node& node) {
  const auto* tasklet = node.as<Tasklet>();
  return tasklet != nullptr && tasklet->resolve && !tasklet->target.container()->is_scalar();
}

}  // namespace

MemoryBudget::MemoryBudget(const Program& source) {
  const Program program = with_unique_names(source);
  std::vector<ContainerPtr> shared;
  std::vector<ContainerPtr> in_maps;
  std::vector<NodePtr> maps;
  split_at_maps(program.body, shared, maps);
  Solver solver(program);
  for (const NodePtr& map : maps) {
    for_each_local(map->as<Loop>()->body, [&](const ContainerPtr& local) { in_maps.push_back(local); });
    if (!any_node(*map, updates_array)) continue;
    for (const Collision& collision : collisions_in(map, 1, solver, {})) reduced_.insert(collision.container->name);
  }
  shared_bytes_ = bytes_of_arrays(shared);
  private_bytes_ = bytes_of_arrays(in_maps);
}

// The arrays that stay shared take at most one of the shares.
Expr MemoryBudget::workers_for(const Expr& bytes, std::int64_t allowance, std::int64_t spare) const {
  const Expr excess = maximum(bytes - private_bytes_ * tuning::kWorkspaceGrowth - allowance, Expr::integer(1));
  return maximum(fold(Op::FloorDiv, {shared_bytes_ * (tuning::kWorkspaceGrowth - 1) + spare, excess}),
                 Expr::integer(1));
}

Expr MemoryBudget::partial_elements() const {
  return floor_div(shared_bytes_, size_of(Type::F64)) + tuning::kFreePartialElements;
}

Expr bytes_of_arrays(const std::vector<ContainerPtr>& containers) {
  LinearForm bytes;
  for (const ContainerPtr& container : containers) {
    if (!container->is_scalar()) bytes.add(LinearForm::of(element_span(*container)), size_of(container->type));
  }
  return bytes.to_expr();
}

}  // namespace sdfuse::core
