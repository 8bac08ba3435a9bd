#include "passes/normalize/flags.h"

#include <algorithm>

#include "analysis/updates.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

/// The operator with which an update by the constant just stores it.
std::optional<Op> storing_operator(const Expr& constant) {
  if (!constant || is_float(constant.type())) return std::nullopt;
  if (constant.value().bits() == 0) return Op::BitAnd;
  return constant.type() == Type::Bool ? std::optional(Op::BitOr) : std::nullopt;
}

Op greatest_of(Type type) {
  if (type == Type::Bool) return Op::BitOr;
  return is_float(type) ? Op::FMax : Op::Max;
}

class StoreGatherer {
 public:
  StoreGatherer(const NodePtr& loop, NameSupply& names)
      : origin_(loop->origin), effects_(loop), names_(names), loop_(body_of({loop})) {}

  void gather(const StorageEffects& storage) {
    const StorageEffects stores{storage.storage, storage.container, {}, storage.writes};
    const Expr constant = constant_stored(stores);
    const Expr element = only_element(stores, effects_);
    if (const auto op = storing_operator(constant); op && !element) {
      return replace_stores(storage, [&](const Origin& origin, const Tasklet& store) {
        return std::vector{make_update(origin, store.target, *op, constant)};
      });
    }
    const std::vector<Expr> shape = element ? std::vector<Expr>() : storage.container->shape;
    const Expr no = converted(Type::I32, Expr::integer(0));
    const Expr yes = converted(Type::I32, Expr::integer(1));
    const ContainerPtr is_set = stand_in(storage.storage + "_set", shape, no);
    const Op op = greatest_of(storage.container->type);
    const Expr value =
        constant ? constant
                 : Expr::load(stand_in(storage.storage + "_value", {}, identity(op, storage.container->type)));
    replace_stores(storage, [&](const Origin& origin, const Tasklet& store) {
      std::vector nodes{make_update(origin, element ? Expr::load(is_set) : Expr::load(is_set, store.target.operands()),
                                    Op::Max, yes)};
      if (!constant) nodes.push_back(make_update(origin, value, op, store.value));
      return nodes;
    });
    const Origin& first = storage.writes.front().node->origin;
    append(after_, over_elements(first, shape, names_, [&](const std::vector<Expr>& at) {
             const NodePtr store = assignment(first, element ? element : Expr::load(storage.container, at), value);
             return guarded(first, equal(Expr::load(is_set, at), yes), body_of({store}));
           }));
  }

  const Effects& effects() const { return effects_; }

  Body take() && {
    append(before_, loop_);
    append(before_, after_);
    return std::move(before_);
  }

 private:
  ContainerPtr stand_in(const std::string& name, const std::vector<Expr>& shape, const Expr& start) {
    const ContainerPtr container = make_transient(names_.fresh(name), start.type(), shape);
    before_.locals.push_back(container);
    append(before_, over_elements(origin_, shape, names_, [&](const std::vector<Expr>& at) {
             return body_of({assignment(origin_, Expr::load(container, at), start)});
           }));
    return container;
  }

  void replace_stores(const StorageEffects& storage,
                      const std::function<std::vector<NodePtr>(const Origin&, const Tasklet&)>& updates) {
    loop_ = rewrite_tasklets(loop_, [&](const NodePtr& node, const Tasklet& tasklet) {
      return tasklet.target.name() == storage.storage ? updates(node->origin, tasklet) : std::vector{node};
    });
  }

  Origin origin_;
  Effects effects_;
  NameSupply& names_;
  Body before_;
  Body loop_;
  Body after_;
};

std::set<std::string> shared_flags(const NodePtr& map, const Facts& facts, PassContext& context) {
  const std::string& index = map->as<Loop>()->index;
  const auto may_set_flag = [&](const Node& node) {
    const auto* store = node.as<Tasklet>();
    return store != nullptr && !store->resolve && store->value.is(Op::Constant) && !mentions(store->target, index) &&
           std::ranges::none_of(store->target.operands(), &Expr::has_load);
  };
  if (!any_node(*map, may_set_flag)) return {};
  std::set<std::string> flags;
  for (const StorageEffects& storage : context.effects(map).storages()) {
    // A loop inside may start at the index, as that of a tile does.
    const auto is_shared = [&](const Site& store) {
      return may_set_flag(*store.node) && std::ranges::none_of(loops_of(store), [&](const Loop* loop) {
               return mentions(store.memlet, loop->index) && !loop->begin.as_int();
             });
    };
    if (constant_stored(storage) && std::ranges::any_of(storage.writes, is_shared) &&
        iterations_collide(context.analyses(), facts, map, *storage.container)) {
      flags.insert(storage.storage);
    }
  }
  return flags;
}

Body gather_flags(const Body& body, const Facts& facts, PassContext& context) {
  Body result{.locals = body.locals};
  for (const NodePtr& node : body.nodes) {
    if (const auto* pack = node->as<Pack>()) {
      const Body members = gather_flags(pack->members, facts, context);
      append(result, members == pack->members ? body_of({node}) : members);
      continue;
    }
    const bool is_free = is_map(*node) && !is_scheduled(*node);
    const std::set<std::string> flags = is_free ? shared_flags(node, facts, context) : std::set<std::string>();
    Body parts = flags.empty() ? body_of({node}) : with_stores_gathered(node, flags, context.names());
    for (NodePtr& part : parts.nodes) {
      if (is_scheduled(*part) || context.has_tree_order(*part)) continue;
      part = map_bodies(
          part, [&](const Body& inner) { return gather_flags(inner, facts_inside(facts, *part, inner), context); });
    }
    append(result, parts);
  }
  return result;
}

}  // namespace

bool is_flag(const StorageEffects& storage, const Effects& effects) {
  const Expr constant = constant_stored(storage);
  const Container& container = *storage.container;
  return constant && (only_element(storage, effects) || storing_operator(constant) ||
                      (!container.is_argument() && size_of(container.type) >= size_of(Type::I32)) ||
                      constant_bytes(container).value_or(INT64_MAX) <= tuning::kLargestFlagBytes);
}

Body with_stores_gathered(const NodePtr& loop, const std::set<std::string>& containers, NameSupply& names) {
  StoreGatherer gatherer(loop, names);
  for (const StorageEffects& storage : gatherer.effects().storages()) {
    if (containers.contains(storage.storage)) gatherer.gather(storage);
  }
  return std::move(gatherer).take();
}

Body gather_flags_of_maps(const Body& body, PassContext& context) { return gather_flags(body, {}, context); }

}  // namespace sdfuse::core
