#include <fmt/core.h>

#include <algorithm>

#include "analysis/liveness.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "graph/print.h"
#include "passes/loops/held.h"
#include "passes/storage/shrink.h"

// A compiler keeps an element in a register by itself only if the loop surely stores it. And the parts of a record,
// such as a complex number, lie apart from those of the next lane.
namespace sdfuse::core {
namespace {

/// The elements of an array to hold: all that the loop touches, or none.
std::vector<Expr> elements_to_hold(const Loop& loop, const StorageEffects& storage) {
  if (storage.container->is_scalar() || storage.writes.empty()) return {};
  std::vector<Expr> elements = fixed_elements(
      storage, [&](const Expr& subscript) { return is_fixed_input(subscript) && !mentions(subscript, loop.index); });
  const auto is_conditional = [](const Site& write) { return write.scope->depth > 1; };
  const auto is_read = [&](const Expr& element) { return is_surely_read(loop.body, element); };
  const bool gains = elements.size() > 1 || std::ranges::all_of(storage.writes, is_conditional);
  return gains && std::ranges::all_of(elements, is_read) ? elements : std::vector<Expr>();
}

// An element is stored only if the loop would have, since other iterations of the maps may otherwise read it.
Body with_elements_held(const NodePtr& node, const std::vector<Expr>& elements, NameSupply& names) {
  const Origin& origin = node->origin;
  Loop loop = *node->as<Loop>();
  Body result;
  Body stores;
  const auto scalar = [&](const std::string& name, const Expr& start) {
    const Expr made = Expr::load(result.locals.emplace_back(make_transient(names.fresh(name), start.type())));
    result.nodes.push_back(assignment(origin, made, start));
    return made;
  };
  for (const Expr& element : elements) {
    const Expr held = scalar(element.name() + "_held", element);
    const bool is_sure = is_surely_written(loop.body, element);
    loop.body = rewrite_memlets(loop.body, [&](const Expr& memlet) { return memlet == element ? held : memlet; });
    if (is_sure) {
      stores.nodes.push_back(assignment(origin, element, held));
      continue;
    }
    const Expr is_new = scalar(element.name() + "_is_new", Expr::boolean(false));
    loop.body = rewrite_tasklets(loop.body, [&](const NodePtr& statement, const Tasklet& tasklet) {
      if (tasklet.target != held) return std::vector{statement};
      return std::vector{statement, assignment(statement->origin, is_new, Expr::boolean(true))};
    });
    append(stores, guarded(origin, is_new, body_of({assignment(origin, element, held)})));
  }
  result.nodes.push_back(make_node(origin, loop));
  append(result, stores);
  return guarded(origin, precedes(loop, loop.begin, loop.end), std::move(result));
}

}  // namespace

Answer plan_hold(const Sequence& sequence, std::size_t position) {
  const NodePtr& node = sequence[position];
  const auto* loop = node->as<Loop>();
  const auto is_in_the_way = [](const Node& part) { return is_loop(part) || part.as<Transfer>() != nullptr; };
  if (loop == nullptr || loop->is_map() || sequence.place.maps == 0 || any_node(loop->body, is_in_the_way) ||
      breaks_out(loop->body)) {
    return {};
  }
  std::vector<Expr> elements;
  for (const StorageEffects& storage : sequence.context.effects(node).storages())
    std::ranges::copy(elements_to_hold(*loop, storage), std::back_inserter(elements));
  if (elements.empty()) return {};
  return Plan{
      {Rule::Carry,
       fmt::format("{} has elements in scalars during {}", quote_name(elements.front().name()), describe(*node)),
       {node->origin}},
      [=, &names = sequence.context.names()](Edits& edits) {
        edits.replace(position, with_elements_held(node, elements, names));
      }};
}

}  // namespace sdfuse::core
