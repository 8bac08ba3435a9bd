#include "passes/schedule/cpu/kernels.h"

#include <algorithm>
#include <set>

#include "analysis/bounds/symbolic.h"
#include "analysis/estimate/formula.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "graph/traverse.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

// Whether the map's iterations cut a range into as many equal chunks. Their number already reflects the work.
bool is_over_chunks(const Loop& map) {
  return map.end.is(Op::Load) && std::ranges::any_of(map.body.nodes, [&](const NodePtr& node) {
           const auto* tasklet = node->as<Tasklet>();
           return tasklet != nullptr && any_part(tasklet->value, [&](const Expr& part) {
                    return part.is(Op::FloorDiv) && part.operand(1) == map.end;
                  });
         });
}

}  // namespace

bool is_parallel(const Node& node) { return is_grid_map(node) || node.as<Pack>() != nullptr; }

bool is_kernel(const Node& node) {
  if (is_parallel(node)) return true;
  if (!is_loop(node)) return false;
  return !any_node(node, [](const Node& part) { return is_parallel(part) || is_library_call(part); });
}

int launch_sites(const Body& body) {
  int sites = 0;
  for (const NodePtr& node : body.nodes) {
    if (is_kernel(*node) || is_library_call(*node)) {
      ++sites;
      continue;
    }
    const std::vector<const Body*> bodies = bodies_of(*node);
    const bool are_versions = bodies.size() == 2 && std::ranges::all_of(bodies, [&](const Body* version) {
                                return std::ranges::any_of(version->nodes, [&](const NodePtr& part) {
                                  return part->origin.id == node->origin.id;
                                });
                              });
    int inside = 0;
    for (const Body* inner : bodies)
      inside = are_versions ? std::max(inside, launch_sites(*inner)) : inside + launch_sites(*inner);
    sites += inside;
  }
  return sites;
}

bool has_uneven_work(const Loop& outermost) {
  const std::vector<const Loop*> grid = perfect_nest(outermost, is_grid_map);
  return std::ranges::any_of(grid.back()->body.nodes, [&](const NodePtr& node) {
    return any_node(*node, [&](const Node& part) {
      const auto* loop = part.as<Loop>();
      if (loop == nullptr) return part.as<While>() != nullptr || part.as<Break>() != nullptr;
      if (most_span(*loop)) return false;
      const LinearForm trips = LinearForm::of(loop->end - loop->begin);
      return std::ranges::any_of(trips.terms, [&](const LinearForm::Term& term) {
        const bool is_direct = term.atom.is(Op::Variable) || term.atom.is(Op::Mul) ||
                               (term.atom.has_load() && !term.atom.is(Op::FloorDiv));
        return is_direct &&
               std::ranges::any_of(grid, [&](const Loop* outer) { return mentions(term.atom, outer->index); });
      });
    });
  });
}

Expr is_any_map_worth_threads(const Body& body) {
  Expr any = Expr::boolean(false);
  for (const NodePtr& node : body.nodes) {
    if (is_map(*node)) {
      any = either(any, is_worth_threads(*node));
      continue;
    }
    for (const Body* inner : bodies_of(*node)) any = either(any, is_any_map_worth_threads(*inner));
  }
  return any;
}

Expr is_worth_threads(const Node& node) {
  if (const auto* loop = node.as<Loop>(); loop != nullptr && is_over_chunks(*loop)) {
    return greater(loop->end, Expr::integer(1));
  }
  return at_least(leading_terms(work_of(node)), Expr::integer(tuning::kLeastParallelWork));
}

Expr is_worth_threads_in(const Body& body, const Node& kernel) {
  Expr own = is_worth_threads(kernel);
  Expr neighbours = Expr::boolean(false);
  for (const NodePtr& node : body.nodes) {
    const Expr other = node.get() != &kernel && is_parallel(*node) ? is_worth_threads(*node) : own;
    if (other != own && !other.has_load() && neighbours.size() < tuning::kLargestMergedExpression)
      neighbours = either(neighbours, other);
  }
  if (own.has_load()) return own;
  const Expr least = Expr::integer(tuning::kLeastParallelWork / tuning::kNeighbourShareOfWork);
  return either(own, both(at_least(leading_terms(work_of(kernel)), least), neighbours));
}

}  // namespace sdfuse::core
