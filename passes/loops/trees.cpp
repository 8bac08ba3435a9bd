#include "passes/loops/trees.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "analysis/effects.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "graph/traverse.h"
#include "passes/loops/band.h"

namespace sdfuse::core {
namespace {

constexpr int kTreeLevels = 7;  // For 2^48 values.

void find_trees(std::vector<const Loop*>& maps, std::vector<Tree>& trees) {
  for (const NodePtr& node : maps.back()->body.nodes) {
    const auto* tasklet = node->as<Tasklet>();
    if (tasklet != nullptr && std::cmp_equal(tasklet->tree_depth, maps.size())) trees.push_back({node.get(), maps});
    if (const auto* inner = node->as<Loop>(); inner != nullptr && inner->is_map()) {
      maps.push_back(inner);
      find_trees(maps, trees);
      maps.pop_back();
    }
  }
}

Expr counter(const std::string& name, NameSupply& names) {
  return Expr::load(make_transient(names.fresh(name), Type::I64));
}

struct Handover {
  Tree tree;
  Body take;
};

Body in_order(const NodePtr& node, std::vector<Handover> handovers, NameSupply& names) {
  for (const auto& [tree, take] : handovers) {
    if (tree.node == node.get()) return take;
  }
  const auto* loop = node->as<Loop>();
  const auto spans = [&](const Handover& each) { return std::ranges::count(each.tree.maps, loop) > 0; };
  if (!handovers.empty() && std::ranges::none_of(handovers, spans)) return body_of({node});

  Body result;
  Body after;
  for (const Tree& tree : trees_starting_at(*loop)) {
    const SerialFold folder(tree, names);
    append(result, folder.start());
    handovers.push_back({tree, folder.take(tree.tasklet().value, tree.count(), names)});
    append(after, folder.finish());
  }
  Body inside{.locals = loop->body.locals};
  for (const NodePtr& child : loop->body.nodes) append(inside, in_order(child, handovers, names));
  append(result, around(node->origin, ordered(*loop), std::move(inside)));
  append(result, after);
  return result;
}

}  // namespace

std::vector<Loop> Tree::headers() const {
  std::vector<Loop> loops;
  loops.reserve(maps.size());
  for (const Loop* map : maps) loops.push_back(map_over(map->index, map->begin, map->end, map->step));
  return loops;
}

Expr Tree::count() const { return point_count(headers()); }

std::vector<Tree> trees_starting_at(const Loop& map) {
  std::vector<const Loop*> maps{&map};
  std::vector<Tree> trees;
  find_trees(maps, trees);
  return trees;
}

bool span_one_nest(const std::vector<Tree>& trees) {
  const std::vector<const Loop*>& maps = trees.front().maps;
  for (std::size_t i = 0; i + 1 < maps.size(); ++i) {
    if (only<Loop>(maps[i]->body) == nullptr || !trees_starting_at(*maps[i + 1]).empty()) return false;
  }
  return std::ranges::all_of(trees, [&](const Tree& tree) { return tree.maps == maps; });
}

SerialFold::SerialFold(const Tree& tree, NameSupply& names)
    : origin_(tree.node->origin),
      tasklet_(tree.tasklet()),
      runs_(make_transient(names.fresh("runs"), tree.type(), {Expr::integer(kTreeLevels), Expr::integer(kTreeRun)})),
      count_(counter("count", names)),
      seen_(counter("seen", names)),
      level_(counter("level", names)),
      at_(counter("at", names)),
      of_(counter("of", names)) {}

NodePtr SerialFold::set(const Expr& target, const Expr& value) const { return assignment(origin_, target, value); }

Expr SerialFold::place() const { return floor_mod(at_ - 1, kTreeRun); }

Body SerialFold::start() const {
  Body body{.locals = {runs_}, .nodes = {set(seen_, Expr::integer(0))}};
  for (const Expr& scalar : {count_, seen_, level_, at_, of_}) body.locals.push_back(scalar.container());
  return body;
}

// Each run that the value completes gives the next level a value.
Body SerialFold::take(const Expr& value, const Expr& count, NameSupply& names) const {
  const Expr halvings = Expr::integer(std::countr_zero(unsigned{kTreeRun}));
  const Loop step = ordered(map_over(names.fresh("halving"), Expr::integer(1), halvings + 1));
  const Expr half = Expr::make(Op::Shr, {Expr::integer(kTreeRun), index_of(step)});
  // Padding with the identity changes nothing, so the missing values are skipped.
  const Loop pair = ordered(map_over(names.fresh("pair"), minimum(half, place() + 1 - half)));
  const Expr left = element(level_, index_of(pair));
  const Expr folded = Expr::make(*tasklet_.resolve, {left, element(level_, index_of(pair) + half)});
  Body carry = around(origin_, step, around(origin_, pair, body_of({set(left, folded)})));
  append(carry, {set(at_, ceil_div(at_, kTreeRun)), set(of_, ceil_div(of_, kTreeRun)),
                 set(element(level_ + 1, place()), element(level_, Expr::integer(0))), set(level_, level_ + 1)});

  const Expr completes = either(equal(place(), Expr::integer(kTreeRun - 1)), equal(at_, of_));
  Body body = guarded(origin_, equal(seen_, Expr::integer(0)), body_of({set(count_, count)}));
  append(body, {set(seen_, seen_ + 1), set(at_, seen_), set(of_, count_), set(level_, Expr::integer(0)),
                set(element(level_, place()), value),
                make_node(origin_, While{both(greater(of_, Expr::integer(1)), completes), carry})});
  return body;
}

Body SerialFold::finish() const {
  const NodePtr fold = make_update(origin_, tasklet_.target, *tasklet_.resolve, element(level_, Expr::integer(0)));
  return guarded(origin_, greater(seen_, Expr::integer(0)), body_of({fold}));
}

Body as_serial_trees(const NodePtr& map, NameSupply& names) { return in_order(map, {}, names); }

NodePtr as_flat_tree(const NodePtr& map, NameSupply& names) {
  const std::vector<Tree> trees = trees_starting_at(*map->as<Loop>());
  if (trees.empty() || !span_one_nest(trees)) return nullptr;
  const std::vector<Loop> loops = trees.front().headers();
  if (loops.size() == 1 && loops[0].step == 1) return map;

  Body body = trees.front().maps.back()->body;
  for (NodePtr& node : body.nodes) {
    const Tasklet* tree = is_tree(*node) ? node->as<Tasklet>() : nullptr;
    if (tree != nullptr) node = make_node(node->origin, Tasklet{tree->target, tree->value, tree->resolve, 1});
  }
  // The bounds will be evaluated again in every iteration, and even where an outer map is empty.
  const Effects inside = Effects::of_scope(body);
  const auto is_unsteady = [&](const Expr& bound) { return has_array_load(bound) || inside.changes(bound); };
  const Loop flat = map_over(names.fresh("point"), point_count(loops));
  const std::vector<Expr> indices = indices_at(loops, index_of(flat));
  Substitution values;
  for (std::size_t d = 0; d < loops.size(); ++d) {
    if (is_unsteady(loops[d].begin) || is_unsteady(loops[d].end)) return nullptr;
    values[loops[d].index] = indices[d];
  }
  return around(map->origin, flat, substitute(body, values)).nodes.front();
}

}  // namespace sdfuse::core
