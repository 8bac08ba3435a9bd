#include "passes/schedule/cuda/context.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "analysis/bounds/symbolic.h"
#include "graph/linear.h"
#include "graph/traverse.h"

namespace sdfuse::core::cuda {
namespace {

constexpr double kUnknownSize = 1024;
constexpr double kWhileTrips = 16;

double most_work(const Node& node) {
  constexpr double kUnbounded = std::numeric_limits<double>::infinity();
  double inner = 0;
  for (const Body* body : bodies_of(node)) {
    for (const NodePtr& child : body->nodes) inner += most_work(*child);
  }
  if (const auto* loop = node.as<Loop>()) {
    const auto trips = most_trips(*loop);
    return trips ? std::max(static_cast<double>(*trips), 1.0) * inner : kUnbounded;
  }
  return node.as<While>() != nullptr ? kUnbounded : std::max(inner, 1.0);
}

}  // namespace

Context::Context(const Program& program, const MemoryBudget& budget, const Options& options)
    : options_(options), budget_(budget), names_(program), symbols_(program.symbols.begin(), program.symbols.end()) {}

ContainerPtr Context::transient(const std::string& wanted, Type type, std::vector<Expr> shape, Space space) {
  return make_container({.name = fresh(wanted), .type = type, .shape = std::move(shape), .space = space});
}

bool Context::is_size(const Expr& expr) const {
  return !expr.has_load() &&
         !any_part(expr, [&](const Expr& part) { return part.is(Op::Variable) && !symbols_.contains(part.name()); });
}

bool Context::is_hinted(const Expr& expr) const { return evaluate(expr, options_.hints).has_value(); }

double Context::estimate(const Expr& expr) const { return estimate(expr, true); }

// An unknown that is subtracted is most often a start, as in `last - first`, so it counts as 0.
double Context::estimate(const Expr& expr, bool is_added) const {
  const auto operand = [&](std::size_t position) { return estimate(expr.operand(position), is_added); };
  const double unknown = is_added ? kUnknownSize : 0;
  switch (expr.op()) {
    case Op::Constant: return static_cast<double>(expr.as_int().value_or(0));
    case Op::Variable: {
      const auto hint = options_.hints.find(expr.name());
      return hint == options_.hints.end() ? unknown : static_cast<double>(hint->second);
    }
    case Op::Add: return operand(0) + operand(1);
    case Op::Sub: return operand(0) - estimate(expr.operand(1), !is_added);
    case Op::Neg: return -estimate(expr.operand(0), !is_added);
    case Op::Mul: return operand(0) * operand(1);
    case Op::FloorDiv: return std::floor(operand(0) / std::max(estimate(expr.operand(1), true), 1.0));
    case Op::Min: return std::min(operand(0), operand(1));
    case Op::Max: return std::max(operand(0), operand(1));
    default: return unknown;
  }
}

double Context::trips(const Loop& loop) const {
  const Expr count = trip_count(loop);
  const auto most = most_trips(loop);
  return std::max(most && !is_size(count) ? static_cast<double>(*most) : estimate(count), 1.0);
}

double Context::work(const Node& node) const {
  double inner = 0;
  for (const Body* body : bodies_of(node)) inner += work(*body);
  if (const auto* loop = node.as<Loop>()) return trips(*loop) * inner;
  return node.as<While>() != nullptr ? kWhileTrips * inner : std::max(inner, 1.0);
}

double Context::work(const Body& body) const {
  double sum = 0;
  for (const NodePtr& node : body.nodes) sum += work(*node);
  return sum;
}

void Context::note(const Origin& origin, std::string message) {
  add({.rule = Rule::Schedule, .message = std::move(message), .nodes = {origin}});
}

bool is_short(const Node& node, std::int64_t limit) { return most_work(node) <= static_cast<double>(limit); }

}  // namespace sdfuse::core::cuda
