#include "passes/place.h"

#include "graph/kinds.h"

namespace sdfuse::core {

Place Place::inside(const Node& node, const Body& body) const {
  Place inner = *this;
  inner.facts = facts_inside(std::move(inner.facts), node, body);
  inner.is_nested = is_nested || is_loop(node);
  if (const auto* loop = node.as<Loop>()) {
    const auto trips = static_cast<double>(estimate.trips(*loop));
    inner.estimate = estimate.inside(*loop);
    inner.indices.push_back(loop->index);
    inner.repeats *= trips;
    if (loop->is_map()) {
      ++inner.maps;
      inner.width *= trips;
    }
  }
  return inner;
}

Place Place::inside(const std::vector<Loop>& loops, std::size_t depth) const {
  Place inner = *this;
  for (std::size_t i = 0; i < depth; ++i) inner = inner.inside({.kind = loops[i]}, {});
  return inner;
}

Place Place::with(const Sizes& values) const {
  Place more = *this;
  more.estimate = estimate.with(values);
  return more;
}

}  // namespace sdfuse::core
