#include "passes/schedule/cuda/collisions.h"

#include <algorithm>

#include "analysis/updates.h"
#include "graph/kinds.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/band.h"
#include "passes/schedule/cuda/memory.h"

namespace sdfuse::core::cuda {

std::vector<Collision> collisions_of(ScheduleContext& context, const Band& band) {
  if (band.loops.empty()) return {};
  return collisions_in(band.node(), band.loops.size(), context.analyses().solver(), {});
}

std::set<std::string> names_of(const std::vector<Collision>& collisions) {
  std::set<std::string> names;
  for (const Collision& collision : collisions) names.insert(collision.container->name);
  return names;
}

bool is_scattered(const Collision& collision) {
  const auto is_indirect = [](const Node* node) {
    return std::ranges::any_of(node->as<Tasklet>()->target.operands(), reads_device);
  };
  return !collision.is_fixed() && collision.can_be_copied() &&
         std::ranges::any_of(collision.reductions, [&](const Reduction& reduction) {
           return std::ranges::any_of(reduction.tasklets, is_indirect);
         });
}

std::vector<Accumulator> redirect_to_scalars(ScheduleContext& context, Band& band, const std::set<std::string>& kept) {
  std::vector<Accumulator> accumulators;
  std::set<std::string> done = kept;
  const auto redirect = [&](const std::vector<Reduction>& reductions) {
    const std::size_t first = accumulators.size();
    for (const Reduction& reduction : reductions) {
      const ContainerPtr scalar =
          context.transient(stem_of(reduction.container->name) + "_acc", reduction.container->type);
      accumulators.push_back({reduction, Expr::load(scalar), reduction.tasklets.front()->as<Tasklet>()->tree_depth});
      done.insert(scalar->name);
    }
    band.body =
        redirected(band.body, reductions, [&](std::size_t n, const Expr&) { return accumulators[first + n].scalar; });
  };

  std::vector<Reduction> trees;
  for (const NodePtr& node : band.body.nodes) {
    const Tasklet* tree = is_tree(*node) ? node->as<Tasklet>() : nullptr;
    if (tree == nullptr || kept.contains(tree->target.name())) continue;
    trees.push_back({tree->target.container(), *tree->resolve, tree->target.operands(), {node.get()}, true});
  }
  redirect(trees);
  std::vector<Reduction> totals;
  for (const Collision& collision : collisions_of(context, band)) {
    if (!collision.is_total() || done.contains(collision.container->name)) continue;
    totals.insert(totals.end(), collision.reductions.begin(), collision.reductions.end());
  }
  redirect(totals);
  return accumulators;
}

Body commit(const Band& band, const std::vector<Accumulator>& accumulators) {
  Body body;
  Expr ran = Expr::boolean(true);
  for (const Loop& loop : band.loops) ran = both(ran, less(loop.begin, loop.end));
  for (const auto& [reduction, scalar, tree_depth] : accumulators) {
    const Expr updated = reduction.is_certain && !reads_device(ran) ? ran : Expr();
    append(body, fold_into_target(band.origin, {reduction.target(), scalar, reduction.op}, updated));
  }
  return body;
}

}  // namespace sdfuse::core::cuda
