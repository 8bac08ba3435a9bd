#include "passes/schedule/cpu/masks.h"

#include <algorithm>

#include "analysis/estimate/prices.h"
#include "analysis/estimate/strides.h"
#include "analysis/target.h"
#include "graph/kinds.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

bool can_mask(const Node& node, const Uniformity& uniformity) {
  return !any_node(node, [&](const Node& part) {
    const auto declares_array = [](const Body* body) {
      return !std::ranges::all_of(body->locals, &Container::is_scalar);
    };
    if (std::ranges::any_of(bodies_of(part), declares_array)) return true;
    if (const auto* loop = part.as<Loop>()) return !uniformity.is_uniform(loop->begin);
    const Control control = control_of(part);
    return control == Control::Concurrent || (control == Control::Straight && part.as<Tasklet>() == nullptr) ||
           is_tree(part);
  });
}

std::int64_t cost_in(const Node& node) {
  std::int64_t cost = 0;
  for_each_node(node, [&](const Node& part) { cost += own_cost(part); });
  return cost;
}

// A loop along which lanes walk through memory gains more from long rows, and one that all lanes take alike from the
// overlap of many registers' chains.
bool stays_inside(const Node& node, const Loop& map, const Uniformity& uniformity, const Place& place) {
  const auto* loop = node.as<Loop>();
  if (uniformity.has_uniform_control(node)) return false;
  std::int64_t gathers = 0;
  bool walks = false;
  for_all_memlets(*bodies_of(node).front(), [&](const Expr& memlet, Use) {
    if (std::ranges::all_of(memlet.operands(), [&](const Expr& e) { return uniformity.is_uniform(e); })) return;
    gathers += constant_stride(memlet, map) == 1 && std::ranges::none_of(memlet.operands(), &Expr::has_load) ? 0 : 1;
    walks = walks || (loop != nullptr && mentions(memlet, loop->index));
  });
  return cost_in(node) >= gathers * tuning::kWorkPerGather &&
         (!walks || place.estimate.trips(*loop) <= tuning::kMostUnrolledTrips);
}

bool has_skippable_part(const Node& node, const Uniformity& uniformity) {
  if (const auto* branch = node.as<Branch>())
    return !uniformity.is_uniform(branch->condition) && cost_in(node) - own_cost(node) >= tuning::kLeastSkippedCost;
  bool found = false;
  for_each_expr(node, [&](const Expr& expr, Use) {
    found = found || any_part(expr, [&](const Expr& part) {
              return part.is(Op::Select) && !uniformity.is_uniform(part.operand(0)) &&
                     any_part(part, [](const Expr& e) { return is_math_function(e.op()); });
            });
  });
  return found;
}

// Compilers leave such a loop scalar, or use gather instructions, which many processors run slower than single loads.
bool gathers_in_lanes(const Node& node, const Uniformity& uniformity) {
  bool found = false;
  for_each_memlet(node, [&](const Expr& memlet, Use use) { found |= !writes(use) && uniformity.is_gather(memlet); });
  return found;
}

int widest_bytes(const Expr& expr, const Uniformity& uniformity) {
  if (uniformity.is_uniform(expr)) return 0;
  int widest = size_of(expr.type());
  if (expr.is(Op::Load)) return widest;
  for (const Expr& operand : expr.operands()) {
    const bool is_broadcast = uniformity.is_uniform(operand) && !expr.is(Op::PowInt);
    widest = std::max(widest, is_broadcast ? size_of(operand.type()) : widest_bytes(operand, uniformity));
  }
  return widest;
}

}  // namespace

bool suits_masks(const Node& node, const Loop& map, const Uniformity& uniformity, const Place& inside) {
  return can_mask(node, uniformity) && !any_node(node, [&](const Node& part) {
           if (is_loop(part)) return !stays_inside(part, map, uniformity, inside);
           return is_update(part) && !uniformity.is_local(part.as<Tasklet>()->target.name());
         });
}

bool takes_masks(const NodePtr& map, const Place& place, ScheduleContext& context) {
  const Loop& loop = *map->as<Loop>();
  const Uniformity uniformity(map);
  const Place inside = place.inside(*map, loop.body);
  const bool gains = any_node(loop.body, [&](const Node& node) {
    return is_loop(node) ? suits_masks(node, loop, uniformity, inside)
                         : has_skippable_part(node, uniformity) || gathers_in_lanes(node, uniformity);
  });
  return context.choose(map->origin, "masks", gains);
}

bool can_run_under_masks(const NodePtr& map) {
  const Uniformity uniformity(map);
  const Body& body = map->as<Loop>()->body;
  return std::ranges::all_of(body.locals, &Container::is_scalar) &&
         std::ranges::all_of(body.nodes, [&](const NodePtr& node) { return can_mask(*node, uniformity); });
}

NodePtr under_masks(const NodePtr& map) {
  const Uniformity uniformity(map);
  Loop loop = *map->as<Loop>();
  int widest = size_of(Type::F32);
  for_each_node(loop.body, [&](const Node& node) {
    for_each_expr(node, [&](const Expr& expr, Use) { widest = std::max(widest, widest_bytes(expr, uniformity)); });
  });
  loop.mapping = {.level = Mapping::Level::Block, .width = static_cast<int>(CpuFigures::kVectorBytes) / widest};
  return make_node(map->origin, std::move(loop));
}

}  // namespace sdfuse::core::cpu
