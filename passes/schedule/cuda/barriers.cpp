#include "passes/schedule/cuda/barriers.h"

#include <utility>

#include "analysis/races.h"
#include "analysis/values/flow.h"
#include "graph/kinds.h"

namespace sdfuse::core::cuda {
namespace {

class BarrierPlacer : public FlowWalk {
 public:
  BarrierPlacer(const Body& team, Solver& solver) : races_(team, solver) {}

  Body walk(const Body& body) override {
    Body result{.locals = body.locals};
    for (const NodePtr& node : body.nodes) {
      // For a loop, one barrier before it is cheaper than one in each iteration.
      wait_before(node->as<Branch>() != nullptr ? races_.own(*node) : races_.all(*node), node->origin, result);
      result.nodes.push_back(visit(node));
    }
    return result;
  }

 private:
  using Accesses = TeamRaces::Accesses;

  void wait_before(const Accesses& next, const Origin& origin, Body& body) {
    if (!races_.race(pending_, next)) return;
    body.nodes.push_back(make_node(origin, Barrier{}));
    pending_.clear();
  }

  NodePtr evaluate(const NodePtr& node) override {
    pending_.merge(races_.own(*node));
    return node;
  }

  NodePtr choose(const NodePtr& branch) override {
    const Accesses before = std::exchange(pending_, {});
    return map_bodies(branch, [&](const Body& arm) {
      Accesses after_others = std::exchange(pending_, before);
      Body placed = walk(arm);
      pending_.merge(after_others);
      return placed;
    });
  }

  NodePtr repeat(const NodePtr& loop) override {
    if (is_block_map(*loop)) {
      pending_.merge(races_.all(*loop));
      return loop;
    }
    const bool is_tested = control_of(*loop) == Control::Tested;
    if (is_tested) evaluate(loop);
    Accesses before = pending_;
    NodePtr placed = map_bodies(loop, [&](const Body& body) {
      Body round = walk(body);
      // The end of an iteration must also be apart from the start of the next, up to its first barrier.
      Accesses head = is_tested ? races_.own(*loop) : Accesses();
      for (std::size_t i = 0; i < body.nodes.size() && round.nodes[i]->as<Barrier>() == nullptr; ++i) {
        head.merge(races_.all(*body.nodes[i]));
      }
      if (is_tested || trip_count(*loop->as<Loop>()).as_int().value_or(2) > 1) wait_before(head, loop->origin, round);
      if (breaks_out(body)) pending_.merge(races_.all(*loop));
      return round;
    });
    pending_.merge(before);
    return placed;
  }

  TeamRaces races_;
  Accesses pending_;  // Since the last barrier.
};

}  // namespace

Body with_barriers(const Body& body, Solver& solver) { return BarrierPlacer(body, solver).walk(body); }

}  // namespace sdfuse::core::cuda
