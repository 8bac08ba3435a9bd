#include <algorithm>

#include "analysis/dependence.h"
#include "analysis/updates.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/normalize/normalize.h"

namespace sdfuse::core {
namespace {

bool is_unordered_sum(const Node& node) {
  return is_update(node) && !is_tree(node) && rounds(*node.as<Tasklet>()->resolve, node.as<Tasklet>()->target.type());
}

/// Whether the site alone folds all iterations of the maps directly around it into one element.
bool is_whole(const Site& site, const StorageEffects& storage, const Effects& nest) {
  if (storage.writes.size() != 1 || !storage.reads.empty()) return false;
  if (std::ranges::any_of(site.memlet.operands(), [&](const Expr& subscript) { return nest.changes(subscript); }))
    return false;
  const std::vector<const Loop*> loops = loops_of(site);
  if (std::ssize(loops) != site.scope->depth) return false;
  return std::ranges::all_of(loops, [&](const Loop* loop) {
    const auto shapes_another = [&](const Loop* other) {
      return mentions(other->begin, loop->index) || mentions(other->end, loop->index);
    };
    return loop->is_map() && loop->mapping == Mapping{} && !mentions(site.memlet, loop->index) &&
           !nest.changes(loop->begin) && !nest.changes(loop->end) && std::ranges::none_of(loops, shapes_another);
  });
}

class Pinner {
 public:
  explicit Pinner(PassContext& context) : context_(context) {}

  Body pin(const Body& body, const Facts& facts, bool is_in_map) {
    Body result = body;
    for (NodePtr& node : result.nodes) {
      if (const auto* product = node->as<MatMul>()) {
        node = product_as_loops(node->origin, *product, LoopKind::For, context_.names());
        continue;
      }
      const auto* loop = node->as<Loop>();
      const bool is_map = loop != nullptr && loop->is_map();
      if (is_map && any_node(*node, is_unordered_sum)) node = pin_map(node, facts, is_in_map);
      node = map_bodies(
          node, [&](const Body& inner) { return pin(inner, facts_inside(facts, *node, inner), is_in_map || is_map); });
    }
    return result;
  }

 private:
  NodePtr pin_map(const NodePtr& node, const Facts& facts, bool is_in_map) {
    const Effects& effects = context_.effects(node);
    std::vector<const Site*> sums;
    bool are_whole = !is_in_map;
    for (const StorageEffects& storage : effects.storages()) {
      for (const Site& site : storage.writes) {
        if (!is_unordered_sum(*site.node) || !iterations_collide(context_.analyses(), facts, node, *storage.container))
          continue;
        sums.push_back(&site);
        are_whole = are_whole && is_whole(site, storage, effects);
      }
    }
    if (sums.empty()) return node;
    if (NodePtr trees = are_whole ? with_tree_order(node, sums) : nullptr; trees && !has_other_sums_in_tree(*trees))
      return trees;
    if (context_.has_tree_order(*node)) {
      throw Error(node->origin.location,
                  "under --fp exact a map cannot hold both a tree-ordered sum and an ascending one");
    }
    return make_node(node->origin, ordered(*node->as<Loop>()));
  }

  // An inner map that has to become ordered cannot also be one of a tree's.
  bool has_other_sums_in_tree(const Node& nest) const {
    return std::ranges::any_of(nest.as<Loop>()->body.nodes, [&](const NodePtr& inner) {
      return context_.has_tree_order(*inner) && any_node(*inner, is_unordered_sum);
    });
  }

  static NodePtr with_tree_order(const NodePtr& node, const std::vector<const Site*>& sums) {
    const auto sum = std::ranges::find(sums, node.get(), &Site::node);
    if (sum != sums.end()) {
      Tasklet tasklet = *node->as<Tasklet>();
      tasklet.tree_depth = (*sum)->scope->depth;
      return make_node(node->origin, std::move(tasklet));
    }
    return map_bodies(node, [&](Body body) {
      for (NodePtr& child : body.nodes) child = with_tree_order(child, sums);
      return body;
    });
  }

  PassContext& context_;
};

}  // namespace

Body pin_reductions(const Body& body, PassContext& context) { return Pinner(context).pin(body, {}, false); }

}  // namespace sdfuse::core
