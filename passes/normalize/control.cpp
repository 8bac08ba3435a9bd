#include <algorithm>
#include <span>
#include <utility>

#include "analysis/bounds/division.h"
#include "analysis/bounds/symbolic.h"
#include "analysis/instance.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "passes/loops/strips.h"
#include "passes/normalize/normalize.h"

namespace sdfuse::core {
namespace {

class ControlSimplifier {
 public:
  ControlSimplifier(const Place& place, PassContext& context) : place_(place), context_(context) {}

  Body simplify(const Body& body) {
    Body flat{.locals = body.locals};
    for (const NodePtr& node : body.nodes) {
      if (node->as<Branch>() != nullptr) {
        add_branch(node, flat);
      } else if (node->as<Loop>() != nullptr && !is_scheduled(*node)) {
        add_loop(node, flat);
      } else if (node->as<Tasklet>() != nullptr) {
        flat.nodes.push_back(with_reduced_subscripts(node));
      } else if (const auto* loop = node->as<While>(); loop == nullptr || !loop->condition.is_false()) {
        flat.nodes.push_back(node);
      }
    }
    return with_merged_branches(flat);
  }

 private:
  NodePtr with_reduced_subscripts(const NodePtr& node) {
    return rewrite_memlets(node, [&](const Expr& memlet) {
      return map_operands(memlet, [&](const Expr& subscript) {
        return transform(subscript,
                         [&](const Expr& part) { return reduced_division(part, place_.facts, context_.solver()); });
      });
    });
  }

  void add_branch(const NodePtr& node, Body& result) {
    const Branch& branch = *node->as<Branch>();
    const Expr condition = simplify_condition(context_.solver(), place_.facts, branch.condition);
    if (condition.is(Op::Constant)) return append(result, condition.is_true() ? branch.then : branch.otherwise);
    if (!branch.then.nodes.empty()) {
      const bool is_same = condition == branch.condition;
      result.nodes.push_back(is_same ? node
                                     : make_node(node->origin, Branch{condition, branch.then, branch.otherwise}));
    } else if (!branch.otherwise.nodes.empty()) {
      result.nodes.push_back(make_node(node->origin, Branch{negation(condition), branch.otherwise, {}}));
    }
  }

  void add_loop(const NodePtr& node, Body& result) {
    const Loop& old_loop = *node->as<Loop>();
    if (old_loop.body.nodes.empty()) return;
    if (!is_fixed_input(old_loop.begin) || !is_fixed_input(old_loop.end) || context_.has_tree_order(*node)) {
      return result.nodes.push_back(node);
    }
    if (context_.solver().is_impossible(facts_inside(place_.facts, *node, old_loop.body))) return;
    if (trip_count(old_loop).as_int() == 1 && !breaks_out(old_loop.body)) {
      return append(result, substitute(old_loop.body, {{old_loop.index, old_loop.begin}}));
    }
    Loop loop = old_loop;
    give_unit_step(loop);
    absorb_guard(loop);
    loop.begin = simplify_extreme(context_.solver(), place_.facts, loop.begin);
    loop.end = simplify_extreme(context_.solver(), place_.facts, loop.end);
    const bool is_same = loop.begin == old_loop.begin && loop.end == old_loop.end && loop.body == old_loop.body &&
                         loop.step == old_loop.step;
    result.nodes.push_back(is_same ? node : make_node(node->origin, std::move(loop)));
  }

  // Afterwards a map counts up by one, and an ordered loop up or down by one.
  static void give_unit_step(Loop& loop) {
    if (std::abs(loop.step) != 1) {
      loop = with_unit_step(loop);
    } else if (loop.is_map() && loop.step < 0) {
      loop.begin = std::exchange(loop.end, loop.begin + 1) + 1;
      loop.step = 1;
    }
  }

  // A test of the index around the whole body is a bound, unless it would make a rectangular nest triangular.
  void absorb_guard(Loop& loop) const {
    const auto* branch = loop.body.nodes.size() == 1 ? loop.body.nodes.front()->as<Branch>() : nullptr;
    if (branch == nullptr || !branch->otherwise.nodes.empty()) return;
    Expr rest = Expr::boolean(true);
    bool has_absorbed = false;
    for (const Expr& conjunct : flatten(Op::And, branch->condition)) {
      const bool is_absorbed = absorb_bound(loop, conjunct);
      has_absorbed = has_absorbed || is_absorbed;
      if (!is_absorbed) rest = both(rest, conjunct);
    }
    if (has_absorbed) loop.body.nodes = {make_node(loop.body.nodes.front()->origin, Branch{rest, branch->then, {}})};
  }

  bool absorb_bound(Loop& loop, const Expr& test) const {
    if (test.op() < Op::Lt || test.op() > Op::Ge || !is_bound_like(test) || !constrains_indices(test)) return false;
    if (std::ranges::any_of(place_.indices, [&](const std::string& index) { return mentions(test, index); }))
      return false;
    const Expr difference = test.operand(0) - test.operand(1);
    const Expr margin = test.is(Op::Ge) || test.is(Op::Gt) ? difference : -difference;
    const auto line = slope_in(test.is(Op::Gt) || test.is(Op::Lt) ? margin - 1 : margin, loop.index);
    if (!line || std::abs(line->slope.as_int().value_or(0)) != 1) return false;
    if (line->slope.as_int() == 1) {
      Expr& low = loop.step > 0 ? loop.begin : loop.end;
      low = maximum(low, -line->rest - (loop.step > 0 ? 0 : 1));
    } else {
      Expr& high = loop.step > 0 ? loop.end : loop.begin;
      high = minimum(high, line->rest + (loop.step > 0 ? 1 : 0));
    }
    return true;
  }

  Body with_merged_branches(const Body& body) {
    Body result{.locals = body.locals};
    for (std::size_t first = 0, next = 0; first < body.nodes.size(); first = next) {
      const NodePtr& node = body.nodes[first];
      next = first + 1;
      while (node->as<Branch>() != nullptr && next < body.nodes.size() &&
             continues(node->as<Branch>()->condition, body.nodes[next - 1], *body.nodes[next])) {
        ++next;
      }
      result.nodes.push_back(next == first + 1 ? node : merged(std::span(body.nodes).subspan(first, next - first)));
    }
    return result;
  }

  bool continues(const Expr& condition, const NodePtr& previous, const Node& node) {
    const auto* branch = node.as<Branch>();
    return branch != nullptr && (branch->condition == condition || branch->condition == negation(condition)) &&
           (is_fixed_input(condition) || !context_.effects(previous).changes(condition));
  }

  NodePtr merged(std::span<const NodePtr> run) {
    Branch all{.condition = run.front()->as<Branch>()->condition};
    for (const NodePtr& node : run) {
      const Branch& branch = *node->as<Branch>();
      const bool is_same = branch.condition == all.condition;
      append(all.then, is_same ? branch.then : branch.otherwise);
      append(all.otherwise, is_same ? branch.otherwise : branch.then);
    }
    all.then = with_merged_branches(all.then);
    all.otherwise = with_merged_branches(all.otherwise);
    return make_node(run.front()->origin, std::move(all));
  }

  const Place& place_;
  PassContext& context_;
};

}  // namespace

Body simplify_control(const Body& body, const Place& place, PassContext& context) {
  return ControlSimplifier(place, context).simplify(body);
}

}  // namespace sdfuse::core
