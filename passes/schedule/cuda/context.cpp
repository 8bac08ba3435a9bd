#include "passes/schedule/cuda/context.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/linear.h"
#include "graph/traverse.h"

namespace sdfuse::core::cuda {
namespace {

constexpr double kUnknownSize = 1024;
constexpr double kWhileTrips = 16;
constexpr std::int64_t kSmallBytes = 256;
constexpr std::int64_t kHugeBytes = std::int64_t{1} << 40;

// Tries each arm of a min that is added, or of a max that is subtracted.
std::optional<std::int64_t> upper_bound(const LinearForm& form, int splits_left) {
  if (form.terms.empty()) return form.constant;
  const auto choice = std::ranges::find_if(
      form.terms, [](const auto& term) { return term.atom.is(term.coefficient > 0 ? Op::Min : Op::Max); });
  if (choice == form.terms.end() || splits_left == 0) return std::nullopt;
  std::optional<std::int64_t> best;
  for (const Expr& arm : flatten(choice->atom.op(), choice->atom)) {
    LinearForm chosen = form;
    chosen.add({.terms = {*choice}}, -1);
    chosen.add(LinearForm::of(arm), choice->coefficient);
    if (const auto bound = upper_bound(chosen, splits_left - 1)) best = std::min(*bound, best.value_or(*bound));
  }
  return best;
}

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

std::optional<std::int64_t> most_trips(const Loop& loop) {
  constexpr int kMostSplits = 4;
  const Expr span = loop.step > 0 ? loop.end - loop.begin : loop.begin - loop.end;
  const auto bound = upper_bound(LinearForm::of(span), kMostSplits);
  if (!bound) return std::nullopt;
  return *bound <= 0 ? 0 : (*bound - 1) / std::abs(loop.step) + 1;
}

bool is_short(const Node& node, std::int64_t limit) { return most_work(node) <= static_cast<double>(limit); }

std::optional<std::int64_t> constant_bytes(const Container& container) {
  std::int64_t bytes = size_of(container.type);
  for (const Expr& extent : container.shape) {
    const auto count = extent.as_int();
    if (!count || *count > kHugeBytes / bytes) return std::nullopt;
    bytes *= std::max<std::int64_t>(*count, 1);
  }
  return bytes;
}

bool is_small(const Container& container) { return constant_bytes(container).value_or(kHugeBytes) <= kSmallBytes; }

}  // namespace sdfuse::core::cuda
