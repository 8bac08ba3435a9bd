#include "analysis/dataflow/memlets.h"

#include <algorithm>

#include "analysis/bounds/subset.h"
#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

void include(Memlets& memlets, const Memlet& more) {
  const auto [entry, is_new] = memlets.try_emplace(more.container->name, more);
  Memlet& memlet = entry->second;
  for (; memlet.subsets.size() > 1; memlet.subsets.pop_back()) {
    widen(memlet.subsets.front(), memlet.subsets.back(), *more.container);
  }
  for (const Subset& subset : more.subsets) widen(memlet.subsets[0], subset, *more.container);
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
}

void for_each_span(Movement& movement, const std::function<void(Span&, const Expr& extent)>& change) {
  for (Memlets* memlets : {&movement.reads, &movement.writes}) {
    for (auto& [name, memlet] : *memlets) {
      for (std::size_t d = 0; d < memlet.container->rank(); ++d)
        change(memlet.subsets[0][d], memlet.container->shape[d]);
    }
  }
}

// The bounds of a tile would only hide that the loop goes over all of it.
void spread_over(Movement& movement, const Loop& loop) {
  for_each_span(movement, [&](Span& span, const Expr& extent) {
    const auto end = [&](const Expr& own, bool is_last, const Expr& utmost) {
      if (!mentions(own, loop.index)) return own;
      const Expr value = end_over(loop, span, is_last, extent);
      return !value || any_part(value, [](const Expr& part) { return part.is(Op::Min) || part.is(Op::Max); }) ? utmost
                                                                                                              : value;
    };
    const Span all = whole_extent(extent);
    span = {end(span.first, false, all.first), end(span.last, true, all.last)};
  });
}

// A subscript that the scope itself computes means nothing outside it.
void widen_computed_subscripts(Movement& movement) {
  const auto is_computed = [&](const Expr& part) { return part.is(Op::Load) && movement.writes.contains(part.name()); };
  for_each_span(movement, [&](Span& span, const Expr& extent) {
    if (any_part(span.first, is_computed)) span.first = whole_extent(extent).first;
    if (any_part(span.last, is_computed)) span.last = whole_extent(extent).last;
  });
}

Movement own_movement(const Node& node) {
  Movement movement;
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
  return movement;
}

}  // namespace sdfuse::core
