#include <algorithm>
#include <set>

#include "analysis/estimate/cost.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/marks.h"
#include "passes/schedule/cuda/host.h"
#include "passes/schedule/cuda/host_loops.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

// Whether the condition follows from arrays or from what kernels write, so that the host would wait for it.
bool is_decided_on_device(const While& loop) {
  std::set<std::string> on_device;
  const auto is_there = [&](const Expr& part) {
    return part.is(Op::Load) && (!part.operands().empty() || on_device.contains(part.name()));
  };
  for (std::size_t known = SIZE_MAX; known != on_device.size();) {
    known = on_device.size();
    for (const NodePtr& node : loop.body.nodes) {
      bool runs_there = is_launched(*node);
      for_all_memlets(body_of({node}), [&](const Expr& memlet, Use) { runs_there = runs_there || is_there(memlet); });
      for (const auto& [name, container] : runs_there ? Effects(node).written() : Containers()) on_device.insert(name);
    }
  }
  return any_part(loop.condition, is_there);
}

// The host must be able to launch it without knowing what the iterations before have done.
bool can_run_unwatched(const NodePtr& node, const Effects& of_loop) {
  if (!is_launched(*node)) return !is_driven_by_host(*node);
  const auto is_steady = [&](const Expr& bound) { return !has_array_load(bound) && !of_loop.changes(bound); };
  return std::ranges::all_of(Band::of(node).loops,
                             [&](const Loop& map) { return is_steady(map.begin) && is_steady(map.end); }) &&
         !any_node(*node,
                   [](const Node& part) { return is_tree(part) || is_scheduled(part) || is_library_call(part); });
}

// What only starts an iteration's own scalars does no harm when it runs in vain.
bool is_harmless(const Node& node, const Body& iteration) {
  const auto* tasklet = node.as<Tasklet>();
  return tasklet != nullptr && tasklet->target.operands().empty() && !tasklet->value.has_load() &&
         std::ranges::count(iteration.locals, tasklet->target.name(), &Container::name) > 0;
}

}  // namespace

std::optional<Body> with_fewer_waits(ScheduleContext& context, const NodePtr& node) {
  const While loop{node->as<While>()->condition, without_packs(node->as<While>()->body)};
  const Origin& origin = node->origin;
  const Effects effects(node);
  if (!std::ranges::all_of(loop.body.nodes, [&](const NodePtr& each) { return can_run_unwatched(each, effects); }) ||
      !is_decided_on_device(loop)) {
    return std::nullopt;
  }
  const CostModel costs(machine_of(Device::Cuda), context.estimate());
  const double launches = costs.total_traffic(loop.body) / costs.machine().launch_bytes;
  if (!context.choose(origin, "unwatched", launches <= tuning::kLongestUnwatchedIteration)) return std::nullopt;

  Body result{.locals = {context.transient("goes_on", Type::Bool)}};
  const Expr goes_on = Expr::load(result.locals.front());
  Body iteration{.locals = loop.body.locals};
  for (const NodePtr& each : loop.body.nodes) {
    if (is_launched(*each)) {
      Band band = Band::of(each);
      band.body = guarded(origin, goes_on, band.body);
      append(iteration, band.nest());
    } else {
      append(iteration,
             guarded(origin, is_harmless(*each, loop.body) ? Expr::boolean(true) : goes_on, body_of({each})));
    }
  }
  append(iteration, guarded(origin, goes_on, body_of({assignment(origin, goes_on, loop.condition)})));
  const Loop repeats = ordered(map_over(context.fresh("iteration"), Expr::integer(tuning::kIterationsPerWait)));
  result.nodes = {assignment(origin, goes_on, loop.condition),
                  make_node(origin, While{goes_on, around(origin, repeats, iteration)})};
  context.note(origin, "the kernels of this loop test whether it goes on, so the host waits only now and then");
  return result;
}

}  // namespace sdfuse::core::cuda
