#include <algorithm>
#include <set>

#include "graph/linear.h"
#include "graph/traverse.h"
#include "io/lower/symbols.h"

namespace sdfuse::core::lower {
namespace {

using Nodes = std::vector<NodePtr>;
using Names = std::set<std::string>;

Names written_in(const Body& body) {
  Names names;
  for_each_node(body, [&](const Node& node) {
    for_each_memlet(node, [&](const Expr& memlet, Use use) {
      if (writes(use)) names.insert(memlet.name());
    });
  });
  return names;
}

bool reads_any(const Expr& expr, const Names& names) {
  return any_part(expr, [&](const Expr& part) { return part.is(Op::Load) && names.contains(part.name()); });
}

/// The last assignment to `counter` among the tasklets at the end, if it could as well come after them.
Nodes::const_iterator final_assignment(const Nodes& nodes, const Expr& counter) {
  Names written;
  for (auto at = nodes.end(); at != nodes.begin();) {
    const auto* tasklet = (*--at)->as<Tasklet>();
    if (tasklet == nullptr) break;
    if (tasklet->target == counter) return reads_any(tasklet->value, written) ? nodes.end() : at;
    if (mentions(tasklet->value, counter.name()) || mentions(tasklet->target, counter.name())) break;
    written.insert(tasklet->target.name());
  }
  return nodes.end();
}

/// A counter's next value as if its type had 64 bits. A 32-bit loop that ends does not wrap around, if it is signed or
/// takes every value.
Expr without_wrapping(const Expr& next, const Expr& counter) {
  const Expr& narrow = next.is(Op::Cast) ? next.operand(0) : next;
  if (narrow.type() == Type::I64 || !is_integer(narrow.type()) || size_of(narrow.type()) < size_of(Type::I32))
    return next;
  const auto wide = [&](const Expr& term) {
    return term.is(Op::Cast) && term.operand(0).type() == Type::I64 && mentions(term, counter.name())
               ? term.operand(0)
               : converted(Type::I64, term);
  };
  const bool is_sum = narrow.is(Op::Add) || narrow.is(Op::Sub);
  Expr plain = is_sum ? fold(narrow.op(), {wide(narrow.operand(0)), wide(narrow.operand(1))}) : wide(narrow);
  const std::int64_t step = (plain - counter).as_int().value_or(0);
  return narrow.type() == Type::I32 || step == 1 || step == -1 ? plain : next;
}

/// Removes the `counter += step` that ends every path through `nodes`. Sets `step`, or checks it if it is set.
bool strip_increment(Nodes& nodes, const Expr& counter, Expr& step) {
  if (nodes.empty()) return false;
  if (const auto at = final_assignment(nodes, counter); at != nodes.end()) {
    const Expr own = without_wrapping((*at)->as<Tasklet>()->value, counter) - counter;
    nodes.erase(at);
    if (!step) step = own;
    return step == own;
  }
  const auto* last = nodes.back()->as<Branch>();
  if (last == nullptr) return false;
  Branch branch = *last;
  if (!strip_increment(branch.then.nodes, counter, step) || !strip_increment(branch.otherwise.nodes, counter, step)) {
    return false;
  }
  if (branch.then.nodes.empty()) {
    std::swap(branch.then, branch.otherwise);
    branch.condition = negation(branch.condition);
  }
  nodes.back() = make_node(nodes.back()->origin, std::move(branch));
  return true;
}

struct Count {
  Expr counter;
  Expr end;  ///< Excluded.
  Expr step;
  bool ascends = true;
  Body body;  ///< Without the increment.
};

std::optional<Count> count_by(const Expr& counter, const While& loop, bool is_range) {
  const Op op = loop.condition.op();
  const bool is_upper = op == Op::Lt || op == Op::Le;
  // The condition as `excess < 0`.
  const Expr difference = loop.condition.operand(0) - loop.condition.operand(1);
  const Expr excess = (is_upper ? difference : -difference) - (op == Op::Le || op == Op::Ge ? 1 : 0);
  Count count{.counter = counter, .ascends = !mentions(excess - counter, counter.name()), .body = loop.body};
  count.end = count.ascends ? counter - excess : counter + excess;
  if (!strip_increment(count.body.nodes, counter, count.step)) return std::nullopt;
  Names written = written_in(count.body);
  if (!written.insert(counter.name()).second || reads_any(count.end, written) || reads_any(count.step, written)) {
    return std::nullopt;
  }
  // A step of the wrong sign would never end the loop, but a break could.
  const auto step = count.step.as_int();
  if (step ? *step == 0 || (*step > 0) != count.ascends : !is_range && breaks_out(count.body)) return std::nullopt;
  return count;
}

std::optional<Count> count_of(const Context& context, const While& loop, bool is_range) {
  const Op op = loop.condition.op();
  if (op < Op::Lt || op > Op::Ge || loop.condition.operand(0).type() != Type::I64) return std::nullopt;
  for (const auto& [atom, coefficient] : LinearForm::of(loop.condition.operand(0) - loop.condition.operand(1)).terms) {
    if (!atom.is(Op::Load) || !context.symbol_scalars.contains(atom.name())) continue;
    if (auto count = count_by(atom, loop, is_range)) return count;
  }
  return std::nullopt;
}

/// Makes each Break of this loop leave the counter's value behind.
Body saving_at_breaks(Context& context, const Body& body, const Expr& counter, const Expr& value) {
  Body result{body.locals, {}};
  for (const NodePtr& node : body.nodes) {
    if (node->as<Break>() != nullptr) result.nodes.push_back(context.assign(node->origin.location, counter, value));
    const auto descend = [&](const Body& arm) { return saving_at_breaks(context, arm, counter, value); };
    result.nodes.push_back(node->as<Branch>() != nullptr ? map_bodies(node, descend) : node);
  }
  return result;
}

/// The counter's first value, as an expression that does not read the counter.
Expr first_value(Context& context, const Expr& counter, const SourceLocation& location, Nodes& nodes, Body& scope) {
  if (const auto init = final_assignment(nodes, counter); init != nodes.end()) {
    if (const Expr& value = (*init)->as<Tasklet>()->value; !mentions(value, counter.name())) return value;
  }
  Expr copy = context.scratch(scope, stem_of(counter.name()) + "_first", Type::I64, {}).at({});
  nodes.push_back(context.assign(location, copy, counter));
  return copy;
}

}  // namespace

Expr range_length(const Expr& begin, const Expr& end, const Expr& step) {
  const Expr back = select(less(step, Expr::integer(0)), Expr::integer(1), Expr::integer(-1));
  return fold(Op::FloorDiv, {end - begin + back, step}) + 1;
}

void append_loop(Context& context, const Origin& origin, While loop, bool is_range, std::vector<NodePtr>& nodes,
                 Body& scope) {
  const std::optional<Count> count = count_of(context, loop, is_range);
  if (!count) return nodes.push_back(make_node(origin, std::move(loop)));
  const Expr& counter = count->counter;
  const Expr begin = first_value(context, counter, origin.location, nodes, scope);
  Loop result{.kind = LoopKind::For, .index = context.names.fresh(counter.name()), .begin = begin, .end = count->end};
  Expr value = Expr::variable(result.index);
  if (const auto step = count->step.as_int()) {
    result.step = *step;
  } else {
    const Expr stride = maximum(count->ascends ? count->step : -count->step, Expr::integer(1));
    result.begin = Expr::integer(0);
    result.end = is_range ? range_length(begin, count->end, count->step)
                          : fold(Op::FloorDiv,
                                 {(count->ascends ? count->end - begin : begin - count->end) + stride - 1, stride});
    value = begin + value * count->step;
  }
  const Expr last = begin + maximum(trip_count(result), Expr::integer(0)) * count->step;
  nodes.push_back(context.assign(origin.location, counter, last));
  Body body = count->body;
  if (value.has_load()) {
    // The body may overwrite what `begin` reads.
    const Expr first = context.scratch(scope, stem_of(counter.name()) + "_first", Type::I64, {}).at({});
    nodes.push_back(context.assign(origin.location, first, begin));
    value = first + Expr::variable(result.index) * count->step;
  }
  body = rewrite_memlets(body, [&](const Expr& memlet) { return memlet == counter ? value : memlet; });
  result.body = saving_at_breaks(context, body, counter, value);
  nodes.push_back(make_node(origin, std::move(result)));
}

}  // namespace sdfuse::core::lower
