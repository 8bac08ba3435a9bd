#include <fmt/core.h>

#include <algorithm>

#include "analysis/dataflow/dataflow.h"
#include "graph/print.h"
#include "passes/fusion/fusion.h"
#include "passes/fusion/nests.h"
#include "passes/loops/nest.h"
#include "passes/plan.h"

// In `u[i] = s[i] + t[i]`, where `s` is a stencil of `u`, fusion must stop before the store. Both `s` and `t` would
// cross that cut. With the sum in a buffer, it fuses with their producers and only the buffer crosses.
namespace sdfuse::core {
namespace {

bool is_symbolic(const Expr& expr, const Place& place) {
  return !expr.has_load() &&
         std::ranges::none_of(place.indices, [&](const std::string& index) { return mentions(expr, index); });
}

bool reads_neighbours(const Effects& effects, const Container& array) {
  const StorageEffects* use = effects.find(array);
  return use != nullptr &&
         std::ranges::any_of(use->reads, [&](const Site& read) { return read.memlet != use->reads.front().memlet; });
}

const Tasklet* only_store(const Nest& nest, const Place& place) {
  const auto is_fit = [&](const Loop* loop) {
    return loop->step == 1 && is_symbolic(loop->begin, place) && is_symbolic(loop->end, place);
  };
  if (nest.loops().empty() || nest.has_guards() || !std::ranges::all_of(nest.loops(), is_fit)) return nullptr;
  const Body& inside = nest.loops().back()->body;
  const auto* store = inside.locals.empty() && inside.nodes.size() == 1 ? inside.nodes[0]->as<Tasklet>() : nullptr;
  const bool is_plain =
      store != nullptr && !store->resolve && std::ranges::none_of(store->target.operands(), &Expr::has_load);
  return is_plain ? store : nullptr;
}

// Two or more transients exist only for this store, and one of them is a stencil of what it overwrites.
bool would_pay(const Sequence& sequence, std::size_t position, const Tasklet& store, std::size_t rank) {
  const Dataflow& dataflow = sequence.dataflow();
  int crossing = 0;
  int crossing_bytes = 0;  // For each element of the buffer.
  bool is_cut = false;
  for (const StorageEffects& input : dataflow.effects(position).storages()) {
    const Dataflow::Users& list = *dataflow.users_of(input.storage);
    if (!dataflow.is_declared_here(input.storage) || input.container->is_scalar() || !input.writes.empty() ||
        list.size() != 2 || list.back().position != position) {
      continue;
    }
    ++crossing;
    if (input.container->rank() >= rank) crossing_bytes += size_of(input.container->type);
    is_cut = is_cut || reads_neighbours(dataflow.effects(list.front().position), *store.target.container());
  }
  return is_cut && crossing >= 2 && crossing_bytes >= size_of(store.target.type());
}

Body through_buffer(const Nest& nest, const Tasklet& store, NameSupply& names) {
  std::vector<Expr> shape;
  std::vector<Expr> subscripts;
  for (const Loop* loop : nest.loops()) {
    shape.push_back(loop->end - loop->begin);
    subscripts.push_back(Expr::variable(loop->index) - loop->begin);
  }
  const std::string name = names.fresh(stem_of(store.target.name()) + "_new");
  const Expr element = Expr::load(make_transient(name, store.target.type(), shape), subscripts);
  const Origin& origin = nest.loops().back()->body.nodes[0]->origin;
  const auto assigning = [&](const Expr& target, const Expr& value) {
    return wrap_in_loops(nest.node()->origin, nest.loops(), {.nodes = {make_node(origin, Tasklet{target, value})}});
  };
  Body result{{element.container()}, {assigning(element, store.value)}};
  append(result, with_fresh_names({.nodes = {assigning(store.target, element)}}, names));
  return result;
}

}  // namespace

Answer plan_buffer(const Sequence& sequence, std::size_t position) {
  PassContext& context = sequence.context;
  const Origin& origin = sequence[position]->origin;
  if (sequence.place.maps > 0 || sequence.body.locals.size() < 2 || context.was_tried(origin)) return {};
  const Nest nest = nest_of_maps(sequence[position], context);
  const Tasklet* store = only_store(nest, sequence.place);
  if (store == nullptr || !would_pay(sequence, position, *store, nest.loops().size())) return {};
  const std::string array = quote_name(store->target.name());
  return Plan{{Rule::Recompute,
               fmt::format("the new values of {} are computed into one buffer, ahead of their store", array),
               {origin}},
              [=, &context](Edits& edits) {
                context.mark_tried(origin);
                edits.replace(position, through_buffer(nest, *store, context.names()));
              }};
}

}  // namespace sdfuse::core
