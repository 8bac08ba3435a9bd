#include "analysis/cost.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_set>

#include "graph/linear.h"

namespace sdfuse::core {
namespace {

double expression_cost(const Expr& expr, std::unordered_set<Expr>& seen) {
  if (expr.operands().empty() || !seen.insert(expr).second) return 0;
  // Subscripts are strength-reduced away, and most loads of a fused body hit the cache.
  double cost = info(expr.op()).cost * std::max(size_of(expr.type()), 4) / 8.0;
  if (expr.is(Op::Load)) return cost;
  for (const Expr& operand : expr.operands()) cost += expression_cost(operand, seen);
  return cost;
}

// The bounds of a tile, `min(16 * t + 16, N) - 16 * t`, give their constant.
std::optional<std::int64_t> constant_span(const Expr& low, const Expr& high) {
  std::optional<std::int64_t> span;
  for (const Expr& a : flatten(Op::Max, low)) {
    for (const Expr& b : flatten(Op::Min, high)) {
      if (const auto difference = constant_difference(b, a)) span = std::min(*difference, span.value_or(*difference));
    }
  }
  return span;
}

double private_traffic(const Body& body, const CostModel& costs) {
  double bytes = 0;
  for (const ContainerPtr& local : body.locals) {
    if (costs.bytes(*local) > costs.machine().cache_bytes) bytes += 2 * costs.bytes(*local);
  }
  for (const NodePtr& node : body.nodes) {
    const auto* loop = node->as<Loop>();
    for (const Body* inner : bodies_of(*node)) {
      bytes += (loop != nullptr ? costs.iterations(*loop) : 1) * private_traffic(*inner, costs);
    }
  }
  return bytes;
}

// An ordered loop moves its data again in each iteration, unless one iteration's stays in cache.
double body_traffic(const Body& body, const CostModel& costs) {
  double bytes = 0;
  for (const NodePtr& node : body.nodes) {
    const auto* loop = node->as<Loop>();
    const auto once = [&] { return costs.traffic(Effects(node)) + private_traffic({.nodes = {node}}, costs); };
    if (bodies_of(*node).empty() || (loop != nullptr && loop->is_map())) {
      bytes += once();
      continue;
    }
    double costliest_arm = 0;
    for (const Body* inner : bodies_of(*node)) costliest_arm = std::max(costliest_arm, body_traffic(*inner, costs));
    const bool stays_in_cache = costliest_arm <= costs.machine().cache_bytes;
    bytes += loop == nullptr ? costliest_arm : stays_in_cache ? once() : costs.iterations(*loop) * costliest_arm;
  }
  return bytes;
}

}  // namespace

std::optional<double> CostModel::likely_value(const Expr& expr) const {
  if (const auto constant = expr.as_int()) return static_cast<double>(*constant);
  if (expr.is(Op::Variable)) {
    const auto hint = hints_.find(expr.name());
    return hint == hints_.end() ? kDefaultSize : static_cast<double>(hint->second);
  }
  if (expr.is(Op::Load) || expr.operands().size() > 2) return std::nullopt;
  const auto a = likely_value(expr.operands().empty() ? Expr::integer(0) : expr.operand(0));
  const auto b = expr.operands().size() == 2 ? likely_value(expr.operand(1)) : a;
  if (!a || !b) return std::nullopt;
  switch (expr.op()) {
    case Op::Neg: return -*a;
    case Op::Add: return *a + *b;
    case Op::Sub: return *a - *b;
    case Op::Mul: return *a * *b;
    case Op::FloorDiv: return *b == 0 ? 0 : std::floor(*a / *b);
    case Op::Min: return std::min(*a, *b);
    case Op::Max: return std::max(*a, *b);
    default: return std::nullopt;
  }
}

double CostModel::extent(const Expr& size) const { return std::max(1.0, likely_value(size).value_or(kDefaultSize)); }

double CostModel::iterations(const Loop& loop) const {
  const Expr& low = loop.step > 0 ? loop.begin : loop.end;
  const Expr& high = loop.step > 0 ? loop.end : loop.begin;
  const auto stride = static_cast<double>(std::abs(loop.step));
  if (const auto span = constant_span(low, high)) return std::max(1.0, std::ceil(static_cast<double>(*span) / stride));
  const auto first = likely_value(low);
  const auto last = likely_value(high);
  // An index counts as an unhinted size, so a triangular loop may come out empty.
  return first && last && *last > *first ? std::ceil((*last - *first) / stride) : kDefaultSize;
}

double CostModel::bytes(const Container& container) const {
  double bytes = size_of(container.type);
  for (const Expr& size : container.shape) bytes *= extent(size);
  return bytes;
}

double CostModel::executions(const Site& site) const {
  double count = 1;
  for (const Loop* loop : loops_of(site)) count *= iterations(*loop);
  return count;
}

double CostModel::footprint(const Site& site) const {
  const Container& container = *site.memlet.container();
  if (is_region(site.use)) return bytes(container);
  const bool is_indirect = std::ranges::any_of(site.memlet.operands(), &Expr::has_load);
  double touched = size_of(container.type);
  // A loop over tiles moves the access through the start of the loop within one.
  std::vector<Expr> movers = {site.memlet};
  const std::vector<const Loop*> loops = loops_of(site);
  for (const Loop* loop : std::views::reverse(loops)) {
    const auto is_moved = [&](const Expr& mover) { return mentions(mover, loop->index); };
    if (!is_indirect && std::ranges::none_of(movers, is_moved)) continue;
    touched *= iterations(*loop);
    movers.push_back(loop->begin);
  }
  return std::min(touched, bytes(container));
}

double CostModel::footprint(const std::vector<Site>& sites) const {
  // Shifted accesses overlap almost wholly; those to other constant planes, such as species, not at all.
  std::vector<std::pair<std::vector<Expr>, double>> planes;
  for (const Site& site : sites) {
    std::vector<Expr> plane;
    for (const Expr& subscript : site.memlet.operands()) plane.push_back(subscript.as_int() ? subscript : Expr());
    auto found = std::ranges::find_if(planes, [&](const auto& entry) { return entry.first == plane; });
    if (found == planes.end()) found = planes.emplace(planes.end(), std::move(plane), 0);
    found->second = std::max(found->second, footprint(site));
  }
  double total = 0;
  for (const auto& [plane, touched] : planes) total += touched;
  return sites.empty() ? 0 : std::min(total, bytes(*sites.front().memlet.container()));
}

double CostModel::traffic(const StorageEffects& storage) const {
  const double written = footprint(storage.writes);
  return written + (storage.reads.empty() && storage.is_read() ? written : footprint(storage.reads));
}

double CostModel::traffic(const Effects& effects) const {
  double bytes = 0;
  for (const StorageEffects& storage : effects.storages()) bytes += traffic(storage);
  return bytes;
}

double CostModel::work(const Node& node) const {
  double inside = 0;
  for (const Body* body : bodies_of(node)) inside += work(*body);
  const auto* loop = node.as<Loop>();
  return loop != nullptr ? iterations(*loop) * inside : inside;
}

double CostModel::work(const Body& body) const {
  std::unordered_set<Expr> seen;
  double bytes = 0;
  for (const NodePtr& node : body.nodes) {
    for_each_expr(*node,
                  [&](const Expr& expr, Use) { bytes += expression_cost(expr, seen) / machine_.operations_per_byte; });
    bytes += work(*node);
  }
  return bytes;
}

double traffic_bytes(const Program& program, const CostModel& costs) { return body_traffic(program.body, costs); }

}  // namespace sdfuse::core
