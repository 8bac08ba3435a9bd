#include <algorithm>
#include <map>
#include <ranges>

#include "analysis/dependence.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/normalize/normalize.h"
#include "passes/plan.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

using Values = std::map<std::string, std::pair<Expr, Expr>>;  // By name: a scalar, and its value.

bool is_in_bounds_of_loop(const Node& root, const std::string& scalar) {
  return any_node(root, [&](const Node& node) {
    const auto* loop = node.as<Loop>();
    return loop != nullptr && (mentions(loop->begin, scalar) || mentions(loop->end, scalar));
  });
}

bool is_bound_of_any(std::span<const NodePtr> nodes, const std::string& scalar) {
  return std::ranges::any_of(nodes, [&](const NodePtr& node) { return is_in_bounds_of_loop(*node, scalar); });
}

const Tasklet* integer_assignment(const Node& node) {
  const auto* tasklet = node.as<Tasklet>();
  if (tasklet == nullptr || tasklet->resolve) return nullptr;
  const Container& target = *tasklet->target.container();
  return target.is_scalar() && !target.is_argument() && is_integer(target.type) ? tasklet : nullptr;
}

/// Runs the nodes on `values`. False unless they only choose among integers that they do not change.
bool run_symbolically(const Body& body, const Effects& effects, Values& values) {
  const auto is_simple = [&](const Expr& expr) {
    return !has_array_load(expr) && !effects.changes(expr) && expr.size() <= tuning::kLargestCopiedExpression;
  };
  for (const NodePtr& node : body.nodes) {
    if (const Tasklet* tasklet = integer_assignment(*node); tasklet != nullptr && is_simple(tasklet->value)) {
      values[tasklet->target.name()] = {tasklet->target, tasklet->value};
      continue;
    }
    const auto* branch = node->as<Branch>();
    Values other = values;
    if (branch == nullptr || !is_simple(branch->condition) || !run_symbolically(branch->then, effects, values) ||
        !run_symbolically(branch->otherwise, effects, other) || values.size() != other.size()) {
      return false;
    }
    for (auto& [name, entry] : values) {
      if (!other.contains(name)) return false;
      if (const Expr& otherwise = other.at(name).second; otherwise != entry.second)
        entry.second = select(branch->condition, entry.second, otherwise);
      if (entry.second.size() > tuning::kLargestMergedExpression) return false;
    }
  }
  return body.locals.empty();
}

Answer select_bounds(const Sequence& sequence, std::size_t position) {
  const NodePtr& node = sequence[position];
  const auto is_other = [](const Node& part) {
    return part.as<Branch>() == nullptr && integer_assignment(part) == nullptr;
  };
  if (any_node(*node, is_other)) return {};
  // An arm may leave a scalar alone if that has just been set.
  Values values;
  for (const NodePtr& earlier : std::span(sequence.body.nodes).first(position) | std::views::reverse) {
    const Tasklet* start = integer_assignment(*earlier);
    if (start == nullptr) break;
    if (sequence.context.effects(node).changes(start->target))
      values[start->target.name()] = {start->target, start->target};
  }
  if (!run_symbolically(body_of({node}), sequence.context.effects(node), values)) return {};
  const auto later = std::span(sequence.body.nodes).subspan(position + 1);
  if (std::ranges::none_of(values, [&](const auto& entry) { return is_bound_of_any(later, entry.first); })) return {};
  return Plan{{Rule::Simplify, "the bounds that " + describe(*node) + " sets are piecewise", {node->origin}},
              [=](Edits& edits) {
                Body assignments;
                for (const auto& [name, entry] : values)
                  assignments.nodes.push_back(assignment(node->origin, entry.first, entry.second));
                edits.replace(position, std::move(assignments));
              }};
}

// A bound that each iteration loads again would keep the loops inside from being one nest with the map.
Answer hoist_bounds(const Sequence& sequence, std::size_t position) {
  const NodePtr& node = sequence[position];
  const Loop& map = *node->as<Loop>();
  if (sequence.place.maps > 0 || map.body.locals.empty() || is_scheduled(*node)) return {};
  Body hoisted;
  Loop rest = map;
  const Expr runs = precedes(map, map.begin, map.end);
  for (const NodePtr& statement : map.body.nodes) {
    const Tasklet* tasklet = integer_assignment(*statement);
    if (tasklet == nullptr) break;
    const ContainerPtr& scalar = tasklet->target.container();
    if (std::ranges::count(rest.body.locals, scalar->name, &Container::name) == 0 ||
        mentions(tasklet->value, map.index) || sequence.context.effects(node).changes(tasklet->value) ||
        !is_bound_of_any(map.body.nodes, scalar->name) || Effects(map.body).find(*scalar)->writes.size() > 1) {
      continue;
    }
    append(hoisted, Body{{scalar},
                         {assignment(statement->origin, tasklet->target,
                                     select(runs, tasklet->value, converted(scalar->type, Expr::integer(0))))}});
    std::erase_if(rest.body.locals, [&](const ContainerPtr& local) { return local->name == scalar->name; });
    std::erase(rest.body.nodes, statement);
  }
  if (hoisted.nodes.empty()) return {};
  hoisted.nodes.push_back(make_node(node->origin, std::move(rest)));
  return Plan{{Rule::Simplify, "loaded the inner bounds of " + describe(*node) + " before it", {node->origin}},
              [=](Edits& edits) { edits.replace(position, hoisted); }};
}

}  // namespace

Answer plan_piecewise_bounds(const Sequence& sequence, std::size_t position) {
  if (sequence[position]->as<Branch>() != nullptr) return select_bounds(sequence, position);
  return is_map(*sequence[position]) ? hoist_bounds(sequence, position) : Answer();
}

}  // namespace sdfuse::core
