#include "analysis/estimate/prices.h"

#include <algorithm>

#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

template <typename Price>
std::int64_t price_of(const Expr& expr, const Price& price) {
  std::int64_t total = price(expr);
  if (expr.is(Op::Load)) return total;
  for (const Expr& operand : expr.operands()) total += price_of(operand, price);
  return total;
}

bool is_free(const Expr& expr) { return expr.operands().empty(); }

}  // namespace

std::int64_t cost_of(const Expr& expr) {
  return price_of(expr, [](const Expr& part) { return is_free(part) ? 0 : info(part.op()).cost; });
}

std::int64_t own_cost(const Node& node) {
  if (node.as<Loop>() != nullptr) return 0;
  std::int64_t cost = 0;
  for_each_expr(node, [&](const Expr& expr, Use) { cost += cost_of(expr); });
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

std::int64_t own_statements(const Node& node) { return bodies_of(node).empty() ? 1 : 0; }

}  // namespace sdfuse::core
