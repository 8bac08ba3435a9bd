#include "viz/movement.h"

#include <algorithm>

#include "graph/linear.h"
#include "graph/print.h"
#include "graph/traverse.h"
#include "viz/strings.h"

namespace sdfuse::core::viz {
namespace {

Interval whole(const Expr& extent) { return {Expr::integer(0), extent - 1}; }

Subset subset_of(const Expr& load, Use use) {
  Subset subset;
  for (std::size_t d = 0; d < load.operands().size(); ++d) {
    subset.push_back(is_region(use) ? whole(load.container()->shape[d]) : Interval{load.operand(d), load.operand(d)});
  }
  return subset;
}

Interval hull(const Interval& a, const Interval& b, const Expr& extent) {
  const auto first = constant_difference(a.first, b.first);
  const auto last = constant_difference(a.last, b.last);
  const Interval all = whole(extent);
  return {first ? (*first < 0 ? a : b).first : all.first, last ? (*last > 0 ? a : b).last : all.last};
}

void include(Memlets& memlets, const Memlet& more) {
  const auto [entry, is_new] = memlets.try_emplace(more.container->name, more);
  Memlet& memlet = entry->second;
  memlet.subsets.resize(1);
  for (const Subset& subset : more.subsets) {
    for (std::size_t d = 0; d < subset.size(); ++d) {
      memlet.subsets[0][d] = hull(memlet.subsets[0][d], subset[d], more.container->shape[d]);
    }
  }
  if (memlet.resolve != more.resolve) memlet.resolve.reset();
  memlet.overwrites = memlet.overwrites || more.overwrites;
}

bool overwrites(const Movement& movement, const std::string& name) {
  const auto write = movement.writes.find(name);
  return write != movement.writes.end() && write->second.overwrites;
}

void append(Movement& sequence, const Movement& next) {
  for (const auto& [name, memlet] : next.reads) {
    if (!overwrites(sequence, name)) include(sequence.reads, memlet);
  }
  for (const auto& [name, memlet] : next.writes) include(sequence.writes, memlet);
  sequence.is_fence = sequence.is_fence || next.is_fence;
}

void for_each_interval(Movement& movement, const std::function<void(Interval&, const Expr& extent)>& change) {
  for (Memlets* memlets : {&movement.reads, &movement.writes}) {
    for (auto& [name, memlet] : *memlets) {
      for (std::size_t d = 0; d < memlet.container->rank(); ++d)
        change(memlet.subsets[0][d], memlet.container->shape[d]);
    }
  }
}

// The least or greatest value that `bound` takes in the loop, or `limit` if that is unknown or beyond it.
Expr extreme(const Expr& bound, const Loop& loop, bool greatest, const Expr& limit) {
  if (!mentions(bound, loop.index)) return bound;
  const std::optional<Slope> line = slope_in(bound, loop.index);
  const std::optional<std::int64_t> slope = line ? line->slope.as_int() : std::nullopt;
  if (!slope) return limit;
  const bool at_end = greatest == ((*slope > 0) == (loop.step > 0));
  const Expr value = (at_end ? loop.end - (loop.step > 0 ? 1 : -1) : loop.begin) * *slope + line->rest;
  const std::int64_t excess = constant_difference(value, limit).value_or(0);
  const bool is_tiled = any_part(value, [](const Expr& part) { return part.is(Op::Min) || part.is(Op::Max); });
  return is_tiled || (greatest ? excess > 0 : excess < 0) ? limit : value;
}

void spread_over(Movement& movement, const Loop& loop) {
  for_each_interval(movement, [&](Interval& interval, const Expr& extent) {
    const Interval all = whole(extent);
    interval = {extreme(interval.first, loop, false, all.first), extreme(interval.last, loop, true, all.last)};
  });
}

// A subscript that the scope itself computes means nothing outside it.
void widen_computed_subscripts(Movement& movement) {
  const auto is_computed = [&](const Expr& part) { return part.is(Op::Load) && movement.writes.contains(part.name()); };
  for_each_interval(movement, [&](Interval& interval, const Expr& extent) {
    if (any_part(interval.first, is_computed)) interval.first = whole(extent).first;
    if (any_part(interval.last, is_computed)) interval.last = whole(extent).last;
  });
}

Movement own_movement(const Node& node) {
  Movement movement{.is_fence =
                        node.as<Call>() != nullptr || node.as<Barrier>() != nullptr || node.as<Break>() != nullptr};
  const auto* tasklet = node.as<Tasklet>();
  for_each_memlet(node, [&](const Expr& load, Use use) {
    const auto note = [&](Memlets& memlets) -> Memlet& {
      Memlet& memlet = memlets.try_emplace(load.name(), Memlet{load.container()}).first->second;
      Subset subset = subset_of(load, use);
      if (std::ranges::count(memlet.subsets, subset) == 0) memlet.subsets.push_back(std::move(subset));
      return memlet;
    };
    if (reads(use)) note(movement.reads);
    if (!writes(use)) return;
    Memlet& write = note(movement.writes);
    write.overwrites = use == Use::Write && load.container()->is_scalar();
    if (tasklet != nullptr) write.resolve = tasklet->resolve;
  });
  return movement;
}

}  // namespace

const Movement& Movements::of(const Node& node) {
  const auto found = known_.find(&node);
  return found != known_.end() ? found->second : known_.emplace(&node, summarize(node)).first->second;
}

Movement Movements::of(std::span<const NodePtr> sequence) {
  Movement movement;
  for (const NodePtr& node : sequence) append(movement, of(*node));
  widen_computed_subscripts(movement);
  return movement;
}

Movement Movements::of(const Body& body) {
  Movement movement = of(body.nodes);
  for (const ContainerPtr& local : body.locals) {
    movement.reads.erase(local->name);
    movement.writes.erase(local->name);
  }
  return movement;
}

Movement Movements::summarize(const Node& node) {
  Movement movement = own_movement(node);
  std::vector<Movement> arms;
  for (const Body* body : bodies_of(node)) arms.push_back(of(*body));
  if (arms.empty()) return movement;

  if (const auto* loop = node.as<Loop>()) spread_over(arms[0], *loop);
  for (const Movement& arm : arms) {
    for (const auto& [name, memlet] : arm.reads) include(movement.reads, memlet);
    for (const auto& [name, memlet] : arm.writes) include(movement.writes, memlet);
  }
  for (auto& entry : movement.writes) {
    entry.second.overwrites = node.as<Branch>() != nullptr && std::ranges::all_of(arms, [&](const Movement& arm) {
                                return overwrites(arm, entry.first);
                              });
  }
  movement.is_fence = breaks_out(node) || any_node(node, [](const Node& part) { return part.as<Call>() != nullptr; });
  return movement;
}

std::string to_string(const Subset& subset) {
  std::vector<std::string> parts;
  for (const auto& [first, last] : subset) {
    parts.push_back(first == last ? core::to_string(first) : core::to_string(first) + ":" + core::to_string(last + 1));
  }
  return parts.empty() ? "" : "[" + joined(parts, ", ") + "]";
}

}  // namespace sdfuse::core::viz
