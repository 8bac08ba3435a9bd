#include "passes/schedule/cpu/trees.h"

#include <algorithm>
#include <span>
#include <utility>

#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/band.h"
#include "passes/loops/strips.h"
#include "passes/loops/trees.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core::cpu {
namespace {

Expr position_of(const Tree& tree) {
  Expr position = Expr::integer(0);
  for (const Loop* map : tree.maps) position = position * trip_count(*map) + position_in(*map);
  return position;
}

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
      return lower(span_one_nest(trees) ? by_runs(node->origin, trees, in_map) : as_serial_trees(node, names_), in_map);
    }
    if (const auto* pack = node->as<Pack>(); pack != nullptr && any_node(*node, is_tree))
      return lower(pack->members, in_map);
    return body_of({map_bodies(node, [&](const Body& inner) { return lower(inner, in_map || is_map); })});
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
    std::vector<Loop> rows;
    for (const Loop* map : std::span(maps).first(maps.size() - 1)) rows.push_back(*map);
    const std::vector<Expr> indices = indices_at(rows, row);
    for (std::size_t i = rows.size(); i-- > 0;)
      inner = make_for(origin, rows[i].index, indices[i], indices[i] + 1, body_of({inner}));
    return make_map(origin, row.name(), fold(Op::FloorDiv, {first, width}), fold(Op::FloorDiv, {last - 1, width}) + 1,
                    body_of({inner}));
  }

  // Leaves the value of one run of each tree in the first element of its array, which are the result's locals.
  Body fold_run(const Origin& origin, const std::vector<Tree>& trees, const Expr& run) {
    const Expr first = run * kTreeRun;
    const Expr last = minimum(first + kTreeRun, trees.front().count());
    Body inner = trees.front().maps.back()->body;
    Body result;
    Body folds;
    for (const Tree& tree : trees) {
      const ContainerPtr values = make_transient(names_.fresh("run_values"), tree.type(), {Expr::integer(kTreeRun)});
      const auto row = [&](const Expr& column) { return Expr::load(values, {column}); };
      *std::ranges::find(inner.nodes, tree.node, &NodePtr::get) =
          assignment(tree.node->origin, row(position_of(tree) - first), tree.tasklet().value);
      const Expr lane = Expr::variable(names_.fresh("lane"));
      result.locals.push_back(values);
      result.nodes.push_back(make_map(origin, lane.name(), last - first, Expr::integer(kTreeRun),
                                      body_of({assignment(origin, row(lane), identity(tree.op(), tree.type()))})));
      append(folds, fold_by_halves(origin, row, kTreeRun, tree.op(), names_));
    }
    result.nodes.push_back(iterations(origin, trees.front().maps, inner, first, last));
    append(result, folds);
    return result;
  }

  Body by_runs(const Origin& origin, const std::vector<Tree>& trees, bool in_map) {
    const Expr runs = ceil_div(trees.front().count(), kTreeRun);
    const bool on_threads = !in_map && context_.is_size(runs);
    const Expr run = Expr::variable(names_.fresh("run"));
    Body per_run = fold_run(origin, trees, run);
    const std::vector<ContainerPtr> run_values = per_run.locals;
    Body result;
    Body after;
    for (std::size_t i = 0; i < trees.size(); ++i) {
      const SerialFold folder(trees[i], names_);
      append(result, folder.start());
      const Expr value = Expr::load(run_values[i], {Expr::integer(0)});
      if (on_threads) {
        const ContainerPtr results = make_transient(names_.fresh("run_results"), trees[i].type(), {runs});
        const Expr next = Expr::variable(names_.fresh("run"));
        result.locals.push_back(results);
        per_run.nodes.push_back(assignment(origin, Expr::load(results, {run}), value));
        after.nodes.push_back(make_for(origin, next.name(), Expr::integer(0), runs,
                                       folder.take(Expr::load(results, {next}), runs, names_)));
      } else {
        append(per_run, folder.take(value, runs, names_));
      }
      append(after, folder.finish());
    }
    result.nodes.push_back(on_threads ? make_map(origin, run.name(), Expr::integer(0), runs, per_run)
                                      : make_for(origin, run.name(), Expr::integer(0), runs, per_run));
    append(result, after);
    return result;
  }

  ScheduleContext& context_;
  NameSupply& names_;
};

}  // namespace

Body lower_trees(const Body& body, ScheduleContext& context) { return TreeLowering(context).lower(body, false); }

}  // namespace sdfuse::core::cpu
