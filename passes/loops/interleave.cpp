#include "passes/loops/interleave.h"

#include <algorithm>

#include "analysis/analyses.h"
#include "graph/kinds.h"
#include "passes/loops/band.h"

namespace sdfuse::core {
namespace {

// The copies have the same structure, and are independent but for updates.
Body interleaved(const std::vector<Body>& copies) {
  Body result;
  for (const Body& copy : copies) result.locals.insert(result.locals.end(), copy.locals.begin(), copy.locals.end());
  const bool is_flat = !any_node(copies[0], is_loop);
  for (const Body& copy : copies) {
    if (is_flat) append(result, copy.nodes);
  }
  for (std::size_t position = 0; !is_flat && position < copies[0].nodes.size(); ++position) {
    const NodePtr& first = copies[0].nodes[position];
    if (first->as<Loop>() == nullptr) {
      for (const Body& copy : copies) result.nodes.push_back(copy.nodes[position]);
      continue;
    }
    Loop merged = *first->as<Loop>();
    std::vector<Body> bodies;
    for (const Body& copy : copies) {
      const Loop& loop = *copy.nodes[position]->as<Loop>();
      bodies.push_back(substitute(loop.body, {{loop.index, Expr::variable(merged.index)}}));
    }
    merged.body = interleaved(bodies);
    result.nodes.push_back(make_node(first->origin, std::move(merged)));
  }
  return result;
}

}  // namespace

bool can_interleave(const Body& body, const std::string& index, bool takes_ordered) {
  return std::ranges::all_of(body.nodes, [&](const NodePtr& node) {
    const auto* loop = node->as<Loop>();
    if (loop == nullptr) return node->as<Tasklet>() != nullptr;
    const auto is_shared = [&](const Expr& bound) { return is_fixed_input(bound) && !mentions(bound, index); };
    return (takes_ordered || loop->is_map()) && is_shared(loop->begin) && is_shared(loop->end) &&
           can_interleave(loop->body, index, takes_ordered);
  });
}

Body interleaved_copies(const Body& body, const std::string& index, const Expr& first, std::int64_t count,
                        NameSupply& names) {
  std::vector<Body> copies;
  copies.reserve(count);
  for (std::int64_t member = 0; member < count; ++member)
    copies.push_back(with_fresh_names(substitute(body, {{index, first + member}}), names));
  return interleaved(copies);
}

std::pair<Band, Band> unrolled_and_jammed(const Band& band, std::size_t position, std::int64_t group,
                                          NameSupply& names) {
  const Loop& loop = band.loops[position];
  Band groups = band;
  groups.body = interleaved_copies(band.body, loop.index, Expr::variable(loop.index), group, names);
  groups.loops[position].end = loop.end - (group - 1);
  groups.loops[position].step = group;
  Band rest = band;
  rest.loops[position].begin = maximum(loop.end - floor_mod(loop.end - loop.begin, group), loop.begin);
  return {std::move(groups), with_fresh_names(rest, names)};
}

}  // namespace sdfuse::core
