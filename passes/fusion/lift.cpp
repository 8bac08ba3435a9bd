#include <algorithm>

#include "analysis/bounds/symbolic.h"
#include "analysis/dependence.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/fusion/fusion.h"
#include "passes/fusion/nests.h"
#include "passes/loops/nest.h"
#include "passes/plan.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

class Lifter {
 public:
  Lifter(const NodePtr& node, const Place& place, PassContext& context)
      : node_(node),
        outer_(*node->as<Loop>()),
        body_(with_branches_distributed(outer_.body, context.analyses())),
        place_(place),
        context_(context) {}

  Answer query(std::size_t position) {
    const auto is_nest = [&](const NodePtr& node) {
      return holds_loop_directly(*node) && !nest_of_maps(node, context_).loops().empty();
    };
    const auto carrier = std::ranges::find_if(body_.nodes, is_nest);
    if (carrier == body_.nodes.end() || std::any_of(carrier + 1, body_.nodes.end(), is_nest) ||
        !can_copy_the_rest(*carrier))
      return {};
    const Nest nest = nest_of_maps(*carrier, context_);
    const std::vector<const Loop*> lifted = liftable(nest);
    if (lifted.empty()) return refusal_ ? Answer(*refusal_) : Answer();
    // A map up to "no limit" may end only because the loop around it is empty, and a bound in an array exist only if
    // not.
    const bool needs_guard = std::ranges::any_of(lifted, [](const Loop* map) {
      return may_be_endless(interval_of(*map)) || has_array_load(map->begin) || has_array_load(map->end);
    });
    const Interval range = interval_of(outer_);
    const Expr runs = needs_guard ? less(range.low, range.high) : Expr::boolean(true);
    return Plan{
        {Rule::Lift, "moved " + describe(**carrier) + " outside " + describe(*node_), {nest.origin(), node_->origin}},
        [=, parts = body_, outer = node_](Edits& edits) {
          Body inside{.locals = parts.locals};
          for (const NodePtr& node : parts.nodes)
            append(inside, node == nest.node() ? nest.without(lifted) : body_of({node}));
          edits.replace(position, guarded(outer->origin, runs,
                                          body_of({wrap_in_loops(nest.origin(), lifted,
                                                                 around(outer->origin, *outer->as<Loop>(), inside))})));
        }};
  }

 private:
  bool is_local(const Container& container) const {
    return std::ranges::count(body_.locals, container.name, &Container::name) > 0;
  }

  // The other statements may only prepare private values, and from nothing that the map computes.
  bool can_copy_the_rest(const NodePtr& carrier) {
    const Effects& by_map = context_.effects(carrier);
    const auto is_own = [&](const ContainerPtr& local) {
      return element_count(*local).as_int() && !by_map.changes(*local);
    };
    if (!std::ranges::all_of(body_.locals, is_own) || by_map.changes(outer_.begin) || by_map.changes(outer_.end))
      return false;
    Body rest = body_;
    std::erase(rest.nodes, carrier);
    const Effects effects(rest);
    return !effects.has_call() && context_.costs().work(rest) <= tuning::kMostCopiedWork &&
           std::ranges::all_of(effects.storages(), [&](const StorageEffects& storage) {
             return is_local(*storage.container) || (storage.writes.empty() && !by_map.changes(*storage.container));
           });
  }

  std::vector<const Loop*> liftable(const Nest& nest) {
    const Effects& effects = context_.effects(node_);
    const Setting setting = setting_in(effects, context_.solver(), place_.facts);
    std::vector<const Loop*> lifted;
    double width = place_.width;
    double old_width = place_.width;
    const Machine& machine = context_.costs().machine();
    for (const Loop* map : nest.loops()) {
      old_width *= context_.costs().iterations(*map);
      // As for the columns in a block of a mesh, which the schedule can then put on the grid.
      const bool may_load =
          machine.spreads_inner_maps && !outer_.is_map() && place_.maps > 0 && map == nest.node()->as<Loop>();
      const auto is_movable = [&](const Expr& bound) {
        return !mentions(bound, outer_.index) && !effects.changes(bound) && (may_load || !has_array_load(bound));
      };
      if (!is_movable(map->begin) || !is_movable(map->end)) continue;
      if (outer_.is_map() ? is_short(interval_of(*map)) : crosses(setting, effects, *map, nest)) continue;
      lifted.push_back(map);
      width *= context_.costs().iterations(*map);
    }
    const bool is_light = context_.costs().traffic(context_.effects(nest.node())) <= machine.launch_bytes;
    const bool is_constant = std::ranges::all_of(lifted, [](const Loop* map) { return is_short(interval_of(*map)); });
    if (width < std::min(old_width, machine.parallel_width) && (is_constant || !is_light)) lifted.clear();
    return lifted;
  }

  bool crosses(const Setting& setting, const Effects& effects, const Loop& map, const Nest& nest) {
    for (const StorageEffects& storage : effects.storages()) {
      const std::optional<Overlap> crossing = find_crossing(setting, storage, {&map, &outer_});
      if (!crossing) continue;
      if (context_.is_explaining() && !refusal_) {
        refusal_ = Remark{Rule::Lift,
                          "cannot move " + describe(*nest.node()) + " outside " + describe(*node_),
                          {nest.origin(), node_->origin},
                          crossing->refusal()};
      }
      return true;
    }
    return false;
  }

  const NodePtr& node_;
  const Loop& outer_;
  Body body_;
  const Place& place_;
  PassContext& context_;
  std::optional<Remark> refusal_;
};

// A short map, as over species, is no parallelism. Where it hides a long one from fusion, the long one goes first.
bool should_move_inside(const NodePtr& node, PassContext& context) {
  const Loop& loop = *node->as<Loop>();
  if (!loop.is_map()) return true;
  return !is_scheduled(*node) && is_short(interval_of(loop)) && nest_of_maps(node, context).loops().size() == 1;
}

}  // namespace

Answer plan_lift(const Sequence& sequence, std::size_t position) {
  const NodePtr& node = sequence[position];
  if (node->as<Loop>() == nullptr || !should_move_inside(node, sequence.context) ||
      breaks_out(node->as<Loop>()->body) || sequence.context.has_tree_order(*node)) {
    return {};
  }
  return Lifter(node, sequence.place, sequence.context).query(position);
}

}  // namespace sdfuse::core
