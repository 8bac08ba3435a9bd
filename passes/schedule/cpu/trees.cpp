#include "passes/schedule/cpu/trees.h"

#include <algorithm>
#include <utility>

#include "graph/make.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/strips.h"
#include "passes/storage/workspace.h"

// The tree order cuts the values into runs of 256, pads the last with the identity, folds each run by halves, and
// repeats this on the results until one is left.
namespace sdfuse::core::cpu {
namespace {

constexpr std::int64_t kRun = 256;
constexpr std::int64_t kLevels = 9;  // Enough for 2^63 values and their result.

/// A reduction, and the maps that it spans.
struct Tree {
  const Node* node;
  std::vector<const Loop*> maps;

  const Tasklet& tasklet() const { return *node->as<Tasklet>(); }
  Type type() const { return tasklet().target.type(); }
  Op op() const { return tasklet().resolve.value_or(Op::Add); }
  Expr identity() const { return Expr::constant(identity_of(op(), type())); }
};

Expr length_of(const Loop& loop) { return maximum(trip_count(loop), Expr::integer(0)); }

Expr value_count(const Tree& tree) {
  Expr count = Expr::integer(1);
  for (const Loop* map : tree.maps) count = count * length_of(*map);
  return count;
}

Expr position_of(const Tree& tree) {
  Expr position = Expr::integer(0);
  for (const Loop* map : tree.maps) {
    const Expr distance = Expr::variable(map->index) - map->begin;
    position = position * trip_count(*map) + floor_div(map->step > 0 ? distance : -distance, std::abs(map->step));
  }
  return position;
}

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

std::vector<Tree> trees_starting_at(const Loop& map) {
  std::vector<const Loop*> maps{&map};
  std::vector<Tree> trees;
  find_trees(maps, trees);
  return trees;
}

/// Folds values that arrive one by one, in order, holding one unfinished run per level.
class Folder {
 public:
  Folder(const Tree& tree, Expr count, NameSupply& names)
      : tree_(tree),
        count_(std::move(count)),
        held_(
            make_transient(names.fresh("unfinished_runs"), tree.type(), {Expr::integer(kLevels), Expr::integer(kRun)})),
        level_(make_transient(names.fresh("level"), Type::I64)) {}

  std::vector<ContainerPtr> locals() const { return {held_, level_}; }

  Body take(const Expr& value, const Expr& position, NameSupply& names) const {
    const Origin& origin = tree_.node->origin;
    const Expr at = Expr::load(make_transient(names.fresh("position"), Type::I64));
    const Expr count = Expr::load(make_transient(names.fresh("count"), Type::I64));
    const Expr level = Expr::load(level_);
    const auto row = [&](const Expr& column) { return Expr::load(held_, {level, column}); };
    const Expr lane = Expr::variable(names.fresh("lane"));

    Body finish_run = body_of({make_map(origin, lane.name(), floor_mod(at, kRun) + 1, Expr::integer(kRun),
                                        body_of({assignment(origin, row(lane), tree_.identity())}))});
    append(finish_run, fold_by_halves(origin, row, kRun, tree_.op(), names));
    append(finish_run, {assignment(origin, at, floor_div(at, kRun)), assignment(origin, count, ceil_div(count, kRun)),
                        assignment(origin, Expr::load(held_, {level + 1, floor_mod(at, kRun)}), row(Expr::integer(0))),
                        assignment(origin, level, level + 1)});
    const Expr ends_run = either(equal(floor_mod(at, kRun), Expr::integer(kRun - 1)), equal(at, count - 1));
    return {{at.container(), count.container()},
            {assignment(origin, at, position), assignment(origin, count, count_),
             assignment(origin, level, Expr::integer(0)), assignment(origin, row(floor_mod(at, kRun)), value),
             make_node(origin, While{both(greater(count, Expr::integer(1)), ends_run), std::move(finish_run)})}};
  }

  /// Updates the target, after the last value.
  Body finish() const {
    const Origin& origin = tree_.node->origin;
    const Expr result = Expr::load(held_, {Expr::load(level_), Expr::integer(0)});
    return guarded(origin, greater(count_, Expr::integer(0)),
                   body_of({make_update(origin, tree_.tasklet().target, tree_.op(), result)}));
  }

 private:
  Tree tree_;
  Expr count_;
  ContainerPtr held_;
  ContainerPtr level_;
};

class TreeLowering {
 public:
  explicit TreeLowering(ScheduleContext& context) : context_(context), names_(context.names()) {}

  Body lower(const Body& body, bool in_map) {
    Body result{.locals = body.locals};
    for (const NodePtr& node : body.nodes) append(result, lower(node, in_map));
    return result;
  }

 private:
  Body lower(const NodePtr& node, bool in_map) {
    const auto* loop = node->as<Loop>();
    const bool is_map = loop != nullptr && loop->is_map();
    const std::vector<Tree> trees = is_map ? trees_starting_at(*loop) : std::vector<Tree>{};
    if (!trees.empty()) {
      return lower(can_cut_into_runs(trees) ? by_runs(node->origin, trees, in_map) : by_values(node, {}), in_map);
    }
    if (const auto* pack = node->as<Pack>(); pack != nullptr && has_tree(*node)) return lower(pack->members, in_map);
    return body_of({map_bodies(node, [&](const Body& inner) { return lower(inner, in_map || is_map); })});
  }

  static bool has_tree(const Node& node) {
    return any_node(node, [](const Node& part) { return part.as<Tasklet>() && part.as<Tasklet>()->tree_depth != 0; });
  }

  // All span the same perfect nest, and no other tree spans a part of it.
  static bool can_cut_into_runs(const std::vector<Tree>& trees) {
    const std::vector<const Loop*>& maps = trees.front().maps;
    for (std::size_t i = 0; i + 1 < maps.size(); ++i) {
      const bool is_perfect = maps[i]->body.locals.empty() && maps[i]->body.nodes.size() == 1;
      if (!is_perfect || !trees_starting_at(*maps[i + 1]).empty()) return false;
    }
    return std::ranges::all_of(trees, [&](const Tree& tree) { return tree.maps == maps; });
  }

  // The iterations at positions `first` to `last` of a perfect nest, row by row.
  NodePtr iterations(const Origin& origin, const std::vector<const Loop*>& maps, const Body& body, const Expr& first,
                     const Expr& last) {
    Loop columns = *maps.back();
    columns.body = body;
    columns = with_unit_step(std::move(columns));
    if (maps.size() == 1) {
      return make_map(origin, columns.index, columns.begin + first, columns.begin + last, columns.body);
    }
    const Expr width = trip_count(columns);
    const Expr row = Expr::variable(names_.fresh("row"));
    NodePtr inner = make_map(origin, columns.index, columns.begin + maximum(Expr::integer(0), first - row * width),
                             columns.begin + minimum(width, last - row * width), columns.body);
    // Loops of one iteration bind the outer indices, which keeps their divisions out of the vector loop.
    Expr rest = row;
    for (std::size_t i = maps.size() - 1; i-- > 0;) {
      const Expr trips = trip_count(*maps[i]);
      const Expr index = maps[i]->begin + (i == 0 ? rest : fold(Op::Mod, {rest, trips})) * maps[i]->step;
      inner = make_for(origin, maps[i]->index, index, index + 1, body_of({inner}));
      rest = fold(Op::FloorDiv, {rest, trips});
    }
    return make_map(origin, row.name(), fold(Op::FloorDiv, {first, width}), fold(Op::FloorDiv, {last - 1, width}) + 1,
                    body_of({inner}));
  }

  // Leaves the value of one run of each tree in the first element of its array, which are the result's locals.
  Body fold_run(const Origin& origin, const std::vector<Tree>& trees, const Expr& run) {
    const Expr first = run * kRun;
    const Expr last = minimum(first + kRun, value_count(trees.front()));
    Body inner = trees.front().maps.back()->body;
    Body result;
    Body folds;
    for (const Tree& tree : trees) {
      const ContainerPtr values = make_transient(names_.fresh("run_values"), tree.type(), {Expr::integer(kRun)});
      const auto row = [&](const Expr& column) { return Expr::load(values, {column}); };
      *std::ranges::find(inner.nodes, tree.node, &NodePtr::get) =
          assignment(tree.node->origin, row(position_of(tree) - first), tree.tasklet().value);
      const Expr lane = Expr::variable(names_.fresh("lane"));
      result.locals.push_back(values);
      result.nodes.push_back(make_map(origin, lane.name(), last - first, Expr::integer(kRun),
                                      body_of({assignment(origin, row(lane), tree.identity())})));
      append(folds, fold_by_halves(origin, row, kRun, tree.op(), names_));
    }
    result.nodes.push_back(iterations(origin, trees.front().maps, inner, first, last));
    append(result, folds);
    return result;
  }

  Body by_runs(const Origin& origin, const std::vector<Tree>& trees, bool in_map) {
    const Expr runs = ceil_div(value_count(trees.front()), kRun);
    const bool on_threads = !in_map && context_.is_size(runs);
    const Expr run = Expr::variable(names_.fresh("run"));
    Body per_run = fold_run(origin, trees, run);
    const std::vector<ContainerPtr> run_values = per_run.locals;
    Body result;
    Body after;
    for (std::size_t i = 0; i < trees.size(); ++i) {
      const Folder folder(trees[i], runs, names_);
      append(result, Body{folder.locals()});
      const Expr value = Expr::load(run_values[i], {Expr::integer(0)});
      if (on_threads) {
        const ContainerPtr results = make_transient(names_.fresh("run_results"), trees[i].type(), {runs});
        const Expr next = Expr::variable(names_.fresh("run"));
        result.locals.push_back(results);
        per_run.nodes.push_back(assignment(origin, Expr::load(results, {run}), value));
        after.nodes.push_back(make_for(origin, next.name(), Expr::integer(0), runs,
                                       folder.take(Expr::load(results, {next}), next, names_)));
      } else {
        append(per_run, folder.take(value, run, names_));
      }
      append(after, folder.finish());
    }
    result.nodes.push_back(on_threads ? make_map(origin, run.name(), Expr::integer(0), runs, per_run)
                                      : make_for(origin, run.name(), Expr::integer(0), runs, per_run));
    append(result, after);
    return result;
  }

  struct Handover {
    Tree tree;
    Body take;
  };

  // For any shape of nest: the maps that trees span run in order, and hand over each value.
  Body by_values(const NodePtr& node, std::vector<Handover> handovers) {
    for (const auto& [tree, take] : handovers) {
      if (tree.node == node.get()) return take;
    }
    const auto* loop = node->as<Loop>();
    const auto spans = [&](const Handover& h) { return std::ranges::find(h.tree.maps, loop) != h.tree.maps.end(); };
    if (!handovers.empty() && std::ranges::none_of(handovers, spans)) return body_of({node});

    Body result;
    Body after;
    for (const Tree& tree : trees_starting_at(*loop)) {
      const Folder folder(tree, value_count(tree), names_);
      append(result, Body{folder.locals()});
      handovers.push_back({tree, folder.take(tree.tasklet().value, position_of(tree), names_)});
      append(after, folder.finish());
    }
    Loop ordered = *loop;
    ordered.kind = LoopKind::For;
    ordered.body.nodes.clear();
    for (const NodePtr& child : loop->body.nodes) append(ordered.body, by_values(child, handovers));
    result.nodes.push_back(make_node(node->origin, std::move(ordered)));
    append(result, after);
    return result;
  }

  ScheduleContext& context_;
  NameSupply& names_;
};

}  // namespace

Body lower_trees(const Body& body, ScheduleContext& context) { return TreeLowering(context).lower(body, false); }

}  // namespace sdfuse::core::cpu
