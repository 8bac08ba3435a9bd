#include "passes/schedule/cpu/loops.h"

#include <algorithm>

#include "graph/linear.h"

namespace sdfuse::core::cpu {
namespace {

constexpr std::int64_t kFoldedAtOnce = 8;

template <typename Price>
std::int64_t price_of(const Expr& expr, const Price& price) {
  std::int64_t total = price(expr);
  if (expr.is(Op::Load)) return total;
  for (const Expr& operand : expr.operands()) total += price_of(operand, price);
  return total;
}

bool is_free(const Expr& expr) { return expr.operands().empty(); }

}  // namespace

NodePtr assignment(const Origin& origin, Expr target, Expr value) {
  return make_node(origin, Tasklet{std::move(target), std::move(value)});
}

NodePtr update(const Origin& origin, Expr target, Op resolve, Expr value) {
  return make_node(origin, Tasklet{std::move(target), std::move(value), resolve});
}

NodePtr make_map(const Origin& origin, std::string index, Expr begin, Expr end, Body body, Mapping::Level level) {
  return make_node(
      origin, Loop{LoopKind::Map, std::move(index), std::move(begin), std::move(end), 1, std::move(body), {level}});
}

NodePtr make_for(const Origin& origin, std::string index, Expr begin, Expr end, Body body) {
  return make_node(origin, Loop{LoopKind::For, std::move(index), std::move(begin), std::move(end), 1, std::move(body)});
}

NodePtr with_level(const NodePtr& loop, Mapping::Level level) {
  Loop marked = *loop->as<Loop>();
  marked.mapping = {level};
  return make_node(loop->origin, std::move(marked));
}

ContainerPtr make_per_lane(std::string name, Type type, std::vector<Expr> shape) {
  return make_container({.name = std::move(name), .type = type, .shape = std::move(shape), .space = Space::Private});
}

Body body_of(std::vector<NodePtr> nodes) { return {.nodes = std::move(nodes)}; }

Body guarded(const Origin& origin, const Expr& condition, Body body) {
  if (condition.is_true()) return body;
  if (condition.is_false() || body.nodes.empty()) return {};
  return body_of({make_node(origin, Branch{condition, std::move(body), {}})});
}

Loop with_unit_step(Loop loop) {
  if (loop.step == 1) return loop;
  loop.body = substitute(loop.body, {{loop.index, loop.begin + Expr::variable(loop.index) * loop.step}});
  loop.end = trip_count(loop);
  loop.begin = Expr::integer(0);
  loop.step = 1;
  return loop;
}

Strips in_strips(const Loop& loop, std::int64_t length, NameSupply& names) {
  Strips strips{{loop.kind, names.fresh(stem_of(loop.index) + "_strip"), loop.begin, loop.end, length}, loop};
  strips.inner.begin = Expr::variable(strips.outer.index);
  strips.inner.end = minimum(strips.inner.begin + length, loop.end);
  return strips;
}

std::optional<std::int64_t> constant_extent(const Loop& loop) {
  if (loop.step < 0) return std::nullopt;
  std::optional<std::int64_t> least;
  for (const Expr& end : flatten(Op::Min, loop.end)) {
    for (const Expr& begin : flatten(Op::Max, loop.begin)) {
      if (const auto extent = constant_difference(end, begin)) least = std::min(*extent, least.value_or(*extent));
    }
  }
  return least;
}

bool is_loop(const Node& node) { return node.as<Loop>() != nullptr || node.as<While>() != nullptr; }

bool is_library_call(const Node& node) { return node.as<MatMul>() != nullptr || node.as<Call>() != nullptr; }

bool has_loop(const Body& body) {
  return std::ranges::any_of(body.nodes, [](const NodePtr& node) { return any_node(*node, is_loop); });
}

bool has_update(const Node& node) {
  return any_node(node, [](const Node& part) { return part.as<Tasklet>() != nullptr && part.as<Tasklet>()->resolve; });
}

std::int64_t own_cost(const Node& node) {
  if (node.as<Loop>() != nullptr) return 0;
  std::int64_t cost = 0;
  for_each_expr(node, [&](const Expr& expr, Use) {
    cost += price_of(expr, [](const Expr& part) { return is_free(part) ? 0 : info(part.op()).cost; });
  });
  return std::max<std::int64_t>(cost, 1);
}

std::int64_t code_size(const Node& node) {
  std::int64_t size = 0;
  for_each_node(node, [&](const Node& part) {
    for_each_expr(part, [&](const Expr& expr, Use use) {
      size += price_of(expr, [](const Expr& e) { return is_free(e) ? 0 : 1; }) + (writes(use) && is_free(expr) ? 1 : 0);
    });
  });
  return size;
}

std::int64_t code_size(const Body& body) {
  std::int64_t size = 0;
  for (const NodePtr& node : body.nodes) size += code_size(*node);
  return size;
}

Body fold_by_halves(const Origin& origin, const std::function<Expr(const Expr&)>& row, std::int64_t count, Op op,
                    NameSupply& names) {
  Body body;
  for (std::int64_t half = count / 2; half >= kFoldedAtOnce; half /= 2) {
    const Expr lane = Expr::variable(names.fresh("lane"));
    body.nodes.push_back(make_map(origin, lane.name(), Expr::integer(0), Expr::integer(half),
                                  body_of({assignment(origin, row(lane), fold(op, {row(lane), row(lane + half)}))}),
                                  Mapping::Level::Block));
  }
  std::vector<Expr> rest;
  rest.reserve(kFoldedAtOnce);
  for (std::int64_t i = 0; i < std::min(count, kFoldedAtOnce); ++i) rest.push_back(row(Expr::integer(i)));
  for (std::size_t half = rest.size() / 2; half > 0; half /= 2) {
    for (std::size_t i = 0; i < half; ++i) rest[i] = fold(op, {rest[i], rest[i + half]});
  }
  body.nodes.push_back(assignment(origin, row(Expr::integer(0)), rest.front()));
  return body;
}

}  // namespace sdfuse::core::cpu
