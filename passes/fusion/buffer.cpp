#include <fmt/core.h>

#include <algorithm>

#include "analysis/dataflow/dataflow.h"
#include "graph/print.h"
#include "passes/fusion/fusion.h"
#include "passes/fusion/nests.h"
#include "passes/loops/nest.h"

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

class Bufferer {
 public:
  Bufferer(const Body& body, const Place& place, PassContext& context)
      : body_(body), place_(place), context_(context), dataflow_(context.dataflow(body, place)) {}

  Body run() {
    Body result{.locals = body_.locals};
    for (std::size_t position = 0; position < body_.nodes.size(); ++position) {
      const NodePtr& node = body_.nodes[position];
      const Nest nest = nest_of_maps(node, context_);
      const Tasklet* store = only_store(nest);
      const bool applies =
          store != nullptr && would_pay(position, *store, nest.loops().size()) && context_.allows(Rule::Recompute) &&
          context_.is_first_try(node->origin) &&
          context_.approve(Rule::Recompute,
                           fmt::format("the new values of {} are computed into one buffer, ahead of their store",
                                       quote_name(store->target.name())),
                           {node->origin});
      append(result, applies ? split(nest, *store) : Body{.nodes = {node}});
    }
    return result;
  }

 private:
  const Tasklet* only_store(const Nest& nest) const {
    const auto is_fit = [&](const Loop* loop) {
      return loop->step == 1 && is_symbolic(loop->begin, place_) && is_symbolic(loop->end, place_);
    };
    if (nest.loops().empty() || nest.has_guards() || !std::ranges::all_of(nest.loops(), is_fit)) return nullptr;
    const Body& inside = nest.loops().back()->body;
    const auto* store = inside.locals.empty() && inside.nodes.size() == 1 ? inside.nodes[0]->as<Tasklet>() : nullptr;
    const bool is_plain =
        store != nullptr && !store->resolve && std::ranges::none_of(store->target.operands(), &Expr::has_load);
    return is_plain ? store : nullptr;
  }

  // Two or more transients exist only for this store, and one of them is a stencil of what it overwrites.
  bool would_pay(std::size_t position, const Tasklet& store, std::size_t rank) {
    int crossing = 0;
    int crossing_bytes = 0;  // For each element of the buffer.
    bool is_cut = false;
    for (const StorageEffects& input : context_.effects(body_.nodes[position]).storages()) {
      const Dataflow::Users& list = *dataflow_.users_of(input.storage);
      if (!dataflow_.is_declared_here(input.storage) || input.container->is_scalar() || !input.writes.empty() ||
          list.size() != 2 || list.back().position != position) {
        continue;
      }
      ++crossing;
      if (input.container->rank() >= rank) crossing_bytes += size_of(input.container->type);
      is_cut =
          is_cut || reads_neighbours(context_.effects(body_.nodes[list.front().position]), *store.target.container());
    }
    return is_cut && crossing >= 2 && crossing_bytes >= size_of(store.target.type());
  }

  Body split(const Nest& nest, const Tasklet& store) {
    std::vector<Expr> shape;
    std::vector<Expr> subscripts;
    for (const Loop* loop : nest.loops()) {
      shape.push_back(loop->end - loop->begin);
      subscripts.push_back(Expr::variable(loop->index) - loop->begin);
    }
    const std::string name = context_.names().fresh(stem_of(store.target.name()) + "_new");
    const Expr element = Expr::load(make_transient(name, store.target.type(), shape), subscripts);
    const Origin& origin = nest.loops().back()->body.nodes[0]->origin;
    const auto assigning = [&](const Expr& target, const Expr& value) {
      return wrap_in_loops(nest.node()->origin, nest.loops(), {.nodes = {make_node(origin, Tasklet{target, value})}});
    };
    Body result{{element.container()}, {assigning(element, store.value)}};
    append(result, with_fresh_names({.nodes = {assigning(store.target, element)}}, context_.names()));
    return result;
  }

  const Body& body_;
  const Place& place_;
  PassContext& context_;
  const Dataflow& dataflow_;
};

}  // namespace

Body buffer_overwrites(const Body& body, const Place& place, PassContext& context) {
  const auto arrays = std::ranges::count_if(body.locals, [](const ContainerPtr& local) { return !local->is_scalar(); });
  return place.maps > 0 || arrays < 2 ? body : Bufferer(body, place, context).run();
}

}  // namespace sdfuse::core
