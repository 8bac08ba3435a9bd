#include "passes/schedule/cpu/kernels.h"

#include <algorithm>
#include <set>

#include "graph/linear.h"
#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

constexpr std::int64_t kLeastParallelWork = 100'000;  // Some microseconds of vector code.
constexpr std::int64_t kUnknownTrips = 16;
constexpr std::int64_t kUnknownOuterTrips = 1 << 20;

bool is_grid(const Loop* loop) { return loop != nullptr && loop->mapping.level == Mapping::Level::Grid; }

std::int64_t own_cost(const Node& node) {
  std::int64_t cost = 0;
  for_each_expr(node, [&](const Expr& expr, Use) {
    for_each_part(expr, [&](const Expr& part) { cost += part.type() == Type::I64 ? 0 : info(part.op()).cost; });
  });
  return std::max<std::int64_t>(cost, 1);
}

// The least constant that the difference of a minimum and a maximum cannot exceed: a tile's extent.
std::optional<std::int64_t> constant_extent(const Expr& low, const Expr& high) {
  std::optional<std::int64_t> least;
  for (const Expr& end : flatten(Op::Min, high)) {
    for (const Expr& begin : flatten(Op::Max, low)) {
      if (const auto extent = constant_difference(end, begin)) least = std::min(*extent, least.value_or(*extent));
    }
  }
  return least;
}

// `middles` gives each enclosing index inside the kernel a typical value.
Expr work_of(const Node& node, Substitution middles, bool is_outermost) {
  Expr trips = Expr::integer(node.as<While>() != nullptr ? kUnknownTrips : 1);
  if (const auto* loop = node.as<Loop>()) {
    Loop range{.begin = substitute(loop->begin, middles), .end = substitute(loop->end, middles), .step = loop->step};
    if (const auto extent = constant_extent(loop->begin, loop->end); extent && loop->step > 0) {
      range.end = range.begin + *extent;
    }
    trips = trip_count(range);
    // A load may be out of bounds, or stale, anywhere but in the kernel's own bounds.
    if (trips.has_load() && !is_outermost) trips = Expr::integer(middles.empty() ? kUnknownOuterTrips : kUnknownTrips);
    const Expr middle = loop->step == 1 ? floor_div(range.begin + range.end, 2) : range.begin;
    middles[loop->index] = middle;
  }
  Expr work = Expr::integer(node.as<Tasklet>() != nullptr ? own_cost(node) : 0);
  for (const Body* body : bodies_of(node)) {
    for (const NodePtr& child : body->nodes) work = work + work_of(*child, middles, false);
  }
  return trips * work;
}

}  // namespace

bool is_parallel(const Node& node) { return is_grid(node.as<Loop>()) || node.as<Pack>() != nullptr; }

bool is_kernel(const Node& node) {
  if (is_parallel(node)) return true;
  if (node.as<Loop>() == nullptr && node.as<While>() == nullptr) return false;
  return !any_node(node, [](const Node& part) {
    return is_parallel(part) || part.as<MatMul>() != nullptr || part.as<Call>() != nullptr;
  });
}

std::vector<const Loop*> grid_of(const Loop& outermost) {
  std::vector<const Loop*> grid{&outermost};
  while (grid.back()->body.nodes.size() == 1 && is_grid(grid.back()->body.nodes.front()->as<Loop>())) {
    grid.push_back(grid.back()->body.nodes.front()->as<Loop>());
  }
  return grid;
}

bool has_uneven_work(const Loop& outermost) {
  const std::vector<const Loop*> grid = grid_of(outermost);
  return std::ranges::any_of(grid.back()->body.nodes, [&](const NodePtr& node) {
    return any_node(*node, [&](const Node& part) {
      const auto* loop = part.as<Loop>();
      if (loop == nullptr) return part.as<While>() != nullptr || part.as<Break>() != nullptr;
      if (constant_extent(loop->begin, loop->end)) return false;
      const LinearForm trips = LinearForm::of(loop->end - loop->begin);
      return std::ranges::any_of(trips.terms, [&](const LinearForm::Term& term) {
        const bool is_direct = term.atom.is(Op::Variable) || term.atom.has_load();
        return is_direct &&
               std::ranges::any_of(grid, [&](const Loop* outer) { return mentions(term.atom, outer->index); });
      });
    });
  });
}

Expr work_of(const Node& node) { return work_of(node, {}, false); }

Expr is_worth_threads(const Node& node) { return at_least(work_of(node, {}, true), Expr::integer(kLeastParallelWork)); }

}  // namespace sdfuse::core
