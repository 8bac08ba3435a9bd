#include "passes/schedule/cuda/host_loops.h"

#include <algorithm>
#include <utility>

#include "analysis/bounds/symbolic.h"
#include "graph/extremes.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/schedule/cuda/collisions.h"
#include "passes/schedule/cuda/host.h"
#include "passes/schedule/cuda/stage.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

/// Finds out whether one block could run some nodes in less time than their launches take.
class NarrowWork {
 public:
  NarrowWork(ScheduleContext& context, std::int64_t most_points, std::vector<const Loop*> around)
      : context_(context), most_points_(most_points), around_(std::move(around)) {}

  bool admits(const NodePtr& node) {
    if (is_library_call(*node) || is_tree(*node) || is_scheduled(*node)) return false;
    if (is_launched(*node)) return admits_nest(node);
    if (!is_driven_by_host(*node)) return !any_node(*node, is_tree);
    if (const auto* loop = node->as<Loop>()) around_.push_back(loop);
    const bool is_admitted = std::ranges::all_of(bodies_of(*node), [&](const Body* body) {
      return std::ranges::all_of(body->nodes, [&](const NodePtr& inner) { return admits(inner); });
    });
    if (node->as<Loop>() != nullptr) around_.pop_back();
    return is_admitted;
  }

  /// What the sizes must meet, since hints may be wrong.
  Expr test() const {
    Expr all = Expr::boolean(true);
    for (const Expr& points : points_) all = both(all, at_most(points, Expr::integer(most_points_)));
    return all;
  }

 private:
  bool admits_nest(const NodePtr& node) {
    const Band band = Band::of(node);
    const auto is_special = [](const Node& n) { return is_tree(n) || is_scheduled(n) || is_library_call(n); };
    if (any_node(band.body, is_special) || !std::ranges::all_of(band.body.nodes, [](const NodePtr& statement) {
          return runs_at_most(*statement, tuning::kMostSerialTasklets) && !any_node(*statement, is_worth_sharing);
        })) {
      return false;
    }
    Expr points = Expr::integer(1);
    for (const Loop& loop : band.loops) {
      BoundSearch search(
          around_, [&](const Expr& expr) { return context_.is_size(expr); },
          [](BoundSearch&, const Expr&, bool) { return Expr(); });
      const Expr trips = search.bound(trip_count(loop), true);
      if (!trips || has_limit(trips)) return false;
      points = points * (band.loops.size() > 1 ? maximum(trips, Expr::integer(0)) : trips);
    }
    // Without hints, only a row or a face of an array is taken to be small.
    bool is_slice = false;
    for_all_memlets(band.body,
                    [&](const Expr& memlet, Use) { is_slice |= memlet.operands().size() > band.loops.size(); });
    if (context_.estimate().extent(points) > static_cast<double>(most_points_) ||
        !(is_slice || context_.hinted(points)))
      return false;
    if (std::ranges::count(points_, points) == 0) points_.push_back(points);
    return std::ranges::all_of(collisions_of(context_, band), &Collision::is_total);
  }

  ScheduleContext& context_;
  std::int64_t most_points_;
  std::vector<const Loop*> around_;
  std::vector<Expr> points_;
};

class HostLoops {
 public:
  explicit HostLoops(ScheduleContext& context) : context_(context) {}

  Body rewrite(const Body& body) {
    Body result{.locals = body.locals};
    for (auto node = body.nodes.begin(); node != body.nodes.end();) {
      NarrowWork run(context_, tuning::kMostJoinedPoints, around_);
      auto end = node;
      for (; end != body.nodes.end() && is_launched(**end) && NarrowWork(run).admits(*end); ++end) run.admits(*end);
      if (is_repeated_ && end - node > 1) {
        const Body nests{.nodes = {node, end}};
        append(result, joined(nests, run, nests));
        node = end;
      } else {
        append(result, rewrite(*node++));
      }
    }
    return result;
  }

 private:
  Body rewrite(const NodePtr& node) {
    if (is_map(*node) || node->as<Pack>() != nullptr) return body_of({node});
    if (node->as<Loop>() != nullptr) {
      if (auto blocked = triangle_in_parallel(context_, node)) return *blocked;
    }
    if (!any_node(*node, is_launched)) return body_of({node});
    NarrowWork whole(context_, tuning::kMostPointsInOneBlock, around_);
    const bool is_narrow = is_loop(*node) && whole.admits(node);
    std::optional<Body> launched;
    if (!is_narrow && node->as<Loop>() != nullptr) launched = with_swapped_buffers(context_, node);
    if (!is_narrow && node->as<While>() != nullptr) launched = with_fewer_waits(context_, node);
    if (!launched) {
      const bool was_repeated = std::exchange(is_repeated_, is_repeated_ || is_loop(*node));
      if (node->as<Loop>() != nullptr) around_.push_back(node->as<Loop>());
      launched = body_of({is_narrow ? node : map_bodies(node, [&](const Body& inner) { return rewrite(inner); })});
      if (node->as<Loop>() != nullptr) around_.pop_back();
      is_repeated_ = was_repeated;
    }
    return is_narrow ? joined(body_of({node}), whole, *launched) : *launched;
  }

  Body joined(const Body& work, const NarrowWork& narrow, const Body& otherwise) {
    const Origin& origin = work.nodes.front()->origin;
    if (!context_.choose(origin, "one_block", true)) return otherwise;
    context_.note(origin, "where these loops are short, one block runs them all in one launch");
    Body together = body_of({in_one_block(context_, origin, with_fresh_names(work, context_.names()))});
    const Expr test = narrow.test();
    return test.is_true() ? together : body_of({make_node(origin, Branch{test, together, otherwise})});
  }

  ScheduleContext& context_;
  std::vector<const Loop*> around_;
  bool is_repeated_ = false;
};

}  // namespace

Body with_host_loops_tuned(ScheduleContext& context, const Body& body) {
  return context.is_tuning() ? HostLoops(context).rewrite(body) : body;
}

NodePtr in_one_block(ScheduleContext& context, const Origin& origin, Body body) {
  return make_map(origin, context.fresh("block"), Expr::integer(0), Expr::integer(1), std::move(body),
                  Mapping::Level::Grid);
}

bool is_one_block(const Node& node) {
  return is_grid_map(node) && trip_count(*node.as<Loop>()).as_int() == 1 &&
         !any_node(node.as<Loop>()->body, is_scheduled) && !any_node(node, is_tree);
}

}  // namespace sdfuse::core::cuda
