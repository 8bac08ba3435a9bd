#include <algorithm>

#include "analysis/estimate/prices.h"
#include "analysis/instance.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "graph/names.h"
#include "passes/normalize/normalize.h"
#include "passes/plan.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

Body with_products_as_loops(const Body& body, NameSupply& names) {
  Body result = body;
  for (NodePtr& node : result.nodes) {
    const auto* product = node->as<MatMul>();
    node = product != nullptr
               ? product_as_loops(node->origin, *product, LoopKind::For, names)
               : map_bodies(node, [&](const Body& inner) { return with_products_as_loops(inner, names); });
  }
  return result;
}

// The loops get copies of these, so that they can become private there.
std::vector<ContainerPtr> transients_of_one_user(const Sequence& sequence, std::size_t position) {
  std::vector<ContainerPtr> own;
  for (const ContainerPtr& local : sequence.body.locals) {
    const Dataflow::Users* users = sequence.dataflow().users_of(local->name);
    if (users != nullptr && users->size() == 1 && sequence.context.effects(sequence[position]).find(*local) != nullptr)
      own.push_back(local);
  }
  return own;
}

}  // namespace

Answer plan_small_products(const Sequence& sequence, std::size_t position) {
  const NodePtr& node = sequence[position];
  const auto is_product = [](const Node& part) { return part.as<MatMul>() != nullptr; };
  if (!is_loop(*node) || sequence.place.is_nested || !any_node(*node, is_product) || any_node(*node, is_scheduled) ||
      code_size(*node) > tuning::kLargestVersionedLoop) {
    return {};
  }
  PassContext& context = sequence.context;
  Facts sides;
  for_each_node(*node, [&](const Node& part) {
    const auto* product = part.as<MatMul>();
    if (product == nullptr) return;
    for (const Expr& side : {product->rows, product->columns, product->depth}) {
      const Expr is_short = at_most(side, Expr::integer(tuning::kLongestSideOfLoopedProduct));
      if (std::ranges::count(sides, is_short) == 0) sides.push_back(is_short);
    }
  });
  Expr are_tiny = Expr::boolean(true);
  for (const Expr& side : sides) {
    if (side.has_load() || !constrains_indices(side) || context.costs().estimate().value(side) != 1) return {};
    are_tiny = both(are_tiny, side);
  }
  sides.insert(sides.end(), sequence.place.facts.begin(), sequence.place.facts.end());
  if (context.solver().is_impossible(sides)) return {};
  return Plan{{Rule::Specialize, describe(*node) + " has a version for tiny products", {node->origin}},
              [=, own = transients_of_one_user(sequence, position), &names = context.names()](Edits& edits) {
                const Body loops = with_products_as_loops(with_fresh_names(Body{own, {node}}, names), names);
                edits.replace(position, body_of({make_node(node->origin, Branch{are_tiny, loops, body_of({node})})}));
              }};
}

}  // namespace sdfuse::core
