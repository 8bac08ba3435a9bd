#include "passes/schedule/cuda/prepare.h"

#include <algorithm>

#include "graph/make.h"
#include "passes/loops/marks.h"
#include "passes/loops/trees.h"
#include "passes/schedule/cuda/collisions.h"

namespace sdfuse::core::cuda {
namespace {

// cuBLAS needs one unit stride, and another that steps over the extent along it.
Expr suits_library(const MatrixView& view, const Expr& rows, const Expr& columns) {
  const std::vector<Expr> strides = strides_of(*view.origin.container());
  const bool is_dense = view.origin.container()->strides.empty();
  const auto covers = [&](int dim, const Expr& extent) {
    return is_dense ? Expr::boolean(true) : at_least(strides.at(dim), extent);
  };
  if (strides.at(view.column_dim).as_int() == 1) return covers(view.row_dim, columns);
  return strides.at(view.row_dim).as_int() == 1 ? covers(view.column_dim, rows) : Expr::boolean(false);
}

Body prepare_product(ScheduleContext& context, const NodePtr& node, bool in_map) {
  const MatMul& product = *node->as<MatMul>();
  const Expr fits = both(suits_library(product.a, product.rows, product.depth),
                         both(suits_library(product.b, product.depth, product.columns),
                              suits_library(product.c, product.rows, product.columns)));
  const auto as_loops = [&] {
    return body_of({product_as_loops(node->origin, product, LoopKind::Map, context.names())});
  };
  if (in_map || fits.is_false()) return as_loops();
  if (fits.is_true()) return {.nodes = {node}};
  return {.nodes = {make_node(node->origin, Branch{fits, {.nodes = {node}}, as_loops()})}};
}

Body prepare_body(ScheduleContext& context, const Body& body, bool in_map);

// A pack declares nothing, and each member is one node.
NodePtr prepare_pack(ScheduleContext& context, const NodePtr& node, bool in_map) {
  Pack pack;
  for (const NodePtr& member : node->as<Pack>()->members.nodes) {
    const Body prepared = prepare_body(context, {.nodes = {member}}, in_map);
    if (prepared != Body{}) pack.members.nodes.push_back(as_one_node(member->origin, prepared));
  }
  return make_node(node->origin, std::move(pack));
}

Body prepare_body(ScheduleContext& context, const Body& body, bool in_map) {
  Body result{.locals = body.locals};
  for (const NodePtr& node : body.nodes) {
    const auto* loop = node->as<Loop>();
    const bool is_map = loop != nullptr && loop->is_map();
    const auto prepare_inside = [&](const NodePtr& outer) {
      return map_bodies(outer, [&](const Body& inner) { return prepare_body(context, inner, in_map || is_map); });
    };
    if (const auto* transfer = node->as<Transfer>()) {
      result.nodes.push_back(assignment(node->origin, transfer->target, transfer->source));
    } else if (node->as<MatMul>() != nullptr) {
      append(result, prepare_product(context, node, in_map));
    } else if (node->as<Pack>() != nullptr) {
      result.nodes.push_back(prepare_pack(context, node, in_map));
    } else if (const NodePtr whole = is_map && !in_map ? as_flat_tree(node, context.names()) : nullptr) {
      result.nodes.push_back(prepare_inside(without_mappings(whole)));
    } else if (is_map && !trees_starting_at(*loop).empty()) {
      append(result, prepare_body(context, as_serial_trees(node, context.names()), true));
    } else if (node->as<Barrier>() == nullptr) {
      result.nodes.push_back(prepare_inside(node));
    }
  }
  return result;
}

}  // namespace

Body prepare(ScheduleContext& context, const Body& body) {
  Containers cleared;
  for_each_local(body, [&](const ContainerPtr& local) {
    Container container = *local;
    container.space = local->space == Space::Shared ? Space::Shared : Space::Unassigned;
    container.slot.reset();
    container.strides.clear();  // Only a call could tell; those that it sees are left alone below.
    cleared[local->name] = make_container(std::move(container));
  });
  for_each_node(body, [&](const Node& node) {
    if (node.as<Call>() == nullptr) return;
    for (const auto& [mode, value] : node.as<Call>()->arguments) {
      if (mode != CallArgument::Mode::Value && !value.container()->strides.empty()) cleared.erase(value.name());
    }
  });
  return prepare_body(context, replace_containers(body, cleared), false);
}

}  // namespace sdfuse::core::cuda
