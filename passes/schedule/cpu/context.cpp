#include "passes/schedule/cpu/context.h"

#include <algorithm>

#include "analysis/cost.h"
#include "passes/schedule/cpu/loops.h"

namespace sdfuse::core::cpu {
namespace {

constexpr auto kDefaultSize = static_cast<std::int64_t>(CostModel::kDefaultSize);
constexpr std::int64_t kShortTrips = 16;  // Of a loop between bounds from an array: a row of a sparse matrix, say.

bool reads_array(const Expr& expr) {
  return any_part(expr, [](const Expr& part) { return part.is(Op::Load) && !part.container()->is_scalar(); });
}

}  // namespace

Place Place::outermost(const Program& program, const Options& options) {
  Place place{.typical = options.hints};
  for (const std::string& symbol : program.symbols) place.typical.try_emplace(symbol, kDefaultSize);
  return place;
}

Place Place::inside(const Node& node, const Body& body) const {
  Place inner{facts_inside(facts, node, body), typical, shared, bounds};
  if (const auto* loop = node.as<Loop>()) {
    // Away from both ends, and from the middle, where programs also like to put special points.
    inner.typical[loop->index] = likely(loop->begin).value_or(0) + trips(*loop) * 3 / 8 * loop->step;
  }
  return inner;
}

std::optional<std::int64_t> Place::likely(const Expr& expr) const {
  if (!expr.has_load()) return evaluate(expr, typical);
  const auto as_variable = [](const Expr& part) {
    const bool is_number = part.is(Op::Load) && part.operands().empty() && is_integer(part.type());
    return is_number ? converted(part.type(), Expr::variable(part.name())) : part;
  };
  return evaluate(transform(expr, as_variable), typical);
}

std::int64_t Place::trips(const Loop& loop) const {
  const Expr count = trip_count(loop);
  if (const auto value = likely(count)) return std::max<std::int64_t>(*value, 1);
  if (const auto extent = constant_extent(loop)) return std::max<std::int64_t>(*extent / loop.step, 1);
  if (reads_array(count)) return kShortTrips;
  // Bounds in scalars, such as a first and a last column, tend to span most of some size.
  std::int64_t largest = kDefaultSize;
  for (const auto& [name, value] : typical) largest = std::max(largest, value);
  return std::max<std::int64_t>(likely(loop.end).value_or(largest), 1);
}

double Place::work(const Node& node) const {
  auto total = static_cast<double>(own_cost(node));
  for (const Body* body : bodies_of(node)) {
    if (body->nodes.empty()) continue;
    const auto* loop = node.as<Loop>();
    const std::optional<Place> inner = loop != nullptr ? std::optional(inside(node, *body)) : std::nullopt;
    const double repeats = loop != nullptr ? static_cast<double>(trips(*loop)) : 1;
    for (const NodePtr& child : body->nodes) total += repeats * (inner ? *inner : *this).work(*child);
  }
  return total;
}

Body map_vector_loops(const Body& body, const Place& place, const MapScheduler& schedule) {
  Body result{.locals = body.locals};
  for (const NodePtr& node : body.nodes) {
    if (const auto* loop = node->as<Loop>(); loop != nullptr && loop->mapping.level == Mapping::Level::Block) {
      append(result, schedule(node, place));
    } else {
      result.nodes.push_back(map_bodies(
          node, [&](const Body& inner) { return map_vector_loops(inner, place.inside(*node, inner), schedule); }));
    }
  }
  return result;
}

}  // namespace sdfuse::core::cpu
