#include "passes/schedule/cuda/trees.h"

#include <algorithm>

#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/band.h"
#include "passes/schedule/cuda/collisions.h"
#include "passes/schedule/cuda/kernel.h"

namespace sdfuse::core::cuda {
namespace {

constexpr int kLevels = 7;  // For 2^48 values.

// Whether a tree in the node spans more than `depth` of the maps around the node.
bool has_tree_beyond(const Node& node, int depth) {
  if (const auto* tasklet = node.as<Tasklet>()) return tasklet->tree_depth > depth;
  const auto* loop = node.as<Loop>();
  return loop != nullptr &&
         std::ranges::any_of(loop->body.nodes, [&](const NodePtr& n) { return has_tree_beyond(*n, depth + 1); });
}

// Whether a tree in the node spans exactly `depth` of the maps around the node.
bool has_tree_up_to(const Node& node, int depth) {
  if (const auto* tasklet = node.as<Tasklet>()) return tasklet->tree_depth == depth;
  const auto* loop = node.as<Loop>();
  return loop != nullptr &&
         std::ranges::any_of(loop->body.nodes, [&](const NodePtr& n) { return has_tree_up_to(*n, depth + 1); });
}

/// The storage and the steps of one tree that a single thread folds.
class SerialTree {
 public:
  SerialTree(ScheduleContext& context, const NodePtr& node)
      : context_(context),
        origin_(node->origin),
        tasklet_(*node->as<Tasklet>()),
        runs_(context.transient("runs", tasklet_.target.type(), {Expr::integer(kLevels), Expr::integer(kTreeRun)})),
        count_(scalar("count")),
        seen_(scalar("seen")),
        level_(scalar("level")),
        at_(scalar("at")),
        of_(scalar("of")) {}

  Body start() const {
    Body body{.locals = {runs_}, .nodes = {set(seen_, Expr::integer(0))}};
    for (const Expr& counter : {count_, seen_, level_, at_, of_}) body.locals.push_back(counter.container());
    return body;
  }

  // The value is number `at` of `of` on its level. Each run that it completes gives the next level a value.
  std::vector<NodePtr> push(const Expr& count) {
    Body carry = fold_run();
    append(carry, {set(at_, ceil_div(at_, kTreeRun)), set(of_, ceil_div(of_, kTreeRun)),
                   set(element(level_ + 1, place()), element(level_, Expr::integer(0))), set(level_, level_ + 1)});
    const Expr completes = either(equal(place(), Expr::integer(kTreeRun - 1)), equal(at_, of_));
    std::vector<NodePtr> nodes = guarded(origin_, equal(seen_, Expr::integer(0)), body_of({set(count_, count)})).nodes;
    nodes.insert(nodes.end(), {set(seen_, seen_ + 1), set(at_, seen_), set(of_, count_), set(level_, Expr::integer(0)),
                               set(element(level_, place()), tasklet_.value),
                               make_node(origin_, While{both(greater(of_, Expr::integer(1)), completes), carry})});
    return nodes;
  }

  std::vector<NodePtr> finish() const {
    return guarded(
               origin_, greater(seen_, Expr::integer(0)),
               body_of({make_update(origin_, tasklet_.target, *tasklet_.resolve, element(level_, Expr::integer(0)))}))
        .nodes;
  }

 private:
  Expr scalar(const std::string& name) { return Expr::load(context_.transient(name, Type::I64)); }
  NodePtr set(const Expr& target, const Expr& value) const { return assignment(origin_, target, value); }
  Expr element(const Expr& level, const Expr& place) const { return Expr::load(runs_, {level, place}); }
  Expr place() const { return floor_mod(at_ - 1, kTreeRun); }

  // Padding with the identity changes nothing, so the missing values are skipped.
  Body fold_run() {
    const Loop step = ordered(map_over(context_.fresh("halving"), Expr::integer(1), Expr::integer(9)));
    const Expr half = Expr::make(Op::Shr, {Expr::integer(kTreeRun), index_of(step)});
    const Loop pair = ordered(map_over(context_.fresh("pair"), minimum(half, place() + 1 - half)));
    const Expr left = element(level_, index_of(pair));
    const Expr folded = Expr::make(*tasklet_.resolve, {left, element(level_, index_of(pair) + half)});
    return around(origin_, step, around(origin_, pair, {.nodes = {set(left, folded)}}));
  }

  ScheduleContext& context_;
  Origin origin_;
  Tasklet tasklet_;
  ContainerPtr runs_;
  Expr count_, seen_, level_, at_, of_;
};

struct Surroundings {
  Body before;
  Body after;
};

// An inner map that becomes ordered here may start trees of its own, which are then lowered too.
NodePtr serialize_spanned(ScheduleContext& context, const NodePtr& map, std::vector<Loop> spanned,
                          Surroundings& outside) {
  Loop loop = ordered(*map->as<Loop>());
  spanned.push_back(map_over(loop.index, loop.begin, loop.end, loop.step));
  const auto depth = static_cast<int>(spanned.size());
  Body body{.locals = loop.body.locals};
  for (const NodePtr& node : loop.body.nodes) {
    if (!has_tree_up_to(*node, depth)) {
      body.nodes.push_back(node);
    } else if (node->as<Loop>() != nullptr) {
      const NodePtr inner = serialize_spanned(context, node, spanned, outside);
      append(body, as_serial_trees(context, inner));
    } else {
      SerialTree tree(context, node);
      append(outside.before, tree.start());
      append(body, tree.push(point_count(spanned)));
      append(outside.after, tree.finish());
    }
  }
  loop.body = std::move(body);
  return make_node(map->origin, std::move(loop));
}

}  // namespace

bool starts_tree(const Node& map) {
  return std::ranges::any_of(map.as<Loop>()->body.nodes, [](const NodePtr& n) { return has_tree_up_to(*n, 1); });
}

NodePtr as_flat_tree(ScheduleContext& context, const NodePtr& map) {
  if (!starts_tree(*map)) return nullptr;
  std::vector<Loop> loops = {*map->as<Loop>()};
  for (Body body = loops.back().body; body.locals.empty() && body.nodes.size() == 1; body = loops.back().body) {
    if (body.nodes[0]->as<Loop>() == nullptr) break;
    loops.push_back(*body.nodes[0]->as<Loop>());
  }
  const auto depth = static_cast<int>(loops.size());
  Body body = loops.back().body;
  for (NodePtr& node : body.nodes) {
    const auto* tree = is_tree(*node) ? node->as<Tasklet>() : nullptr;
    if (tree != nullptr ? tree->tree_depth != depth : has_tree_beyond(*node, 0)) return nullptr;
    if (tree != nullptr) node = make_node(node->origin, Tasklet{tree->target, tree->value, tree->resolve, 1});
  }
  if (std::ranges::none_of(body.nodes, [](const NodePtr& node) { return is_tree(*node); })) return nullptr;
  if (depth == 1 && loops[0].step == 1) return map;

  // The bounds will be evaluated again in every iteration, and even where an outer map is empty.
  const Effects inside = Effects::of_scope(body);
  const auto is_unsteady = [&](const Expr& part) {
    return part.is(Op::Load) && (!part.container()->is_scalar() || inside.changes(part));
  };
  const Loop flat = map_over(context.fresh("point"), point_count(loops));
  const std::vector<Expr> indices = indices_at(loops, index_of(flat));
  Substitution values;
  for (std::size_t d = 0; d < loops.size(); ++d) {
    if (any_part(loops[d].begin, is_unsteady) || any_part(loops[d].end, is_unsteady)) return nullptr;
    values[loops[d].index] = indices[d];
  }
  return around(map->origin, flat, substitute(body, values)).nodes[0];
}

Body as_serial_trees(ScheduleContext& context, const NodePtr& map) {
  Surroundings outside;
  const NodePtr loop = serialize_spanned(context, map, {}, outside);
  outside.before.nodes.push_back(loop);
  append(outside.before, outside.after);
  return outside.before;
}

}  // namespace sdfuse::core::cuda
