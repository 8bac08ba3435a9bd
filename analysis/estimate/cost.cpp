#include "analysis/estimate/cost.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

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

double CostModel::total_traffic(const Body& body) const { return body_traffic(body, *this); }

double CostModel::work(const Body& body) const {
  std::unordered_set<Expr> seen;
  return estimate_.total(body, [&](const Node& node) {
    double operations = 0;
    for_each_expr(node, [&](const Expr& expr, Use) { operations += expression_cost(expr, seen); });
    return operations / machine_.operations_per_byte;
  });
}

double traffic_bytes(const Program& program, const CostModel& costs) { return body_traffic(program.body, costs); }

}  // namespace sdfuse::core
