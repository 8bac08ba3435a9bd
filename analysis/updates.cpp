#include "analysis/updates.h"

#include <algorithm>
#include <iterator>

#include "graph/kinds.h"

namespace sdfuse::core {
namespace {

std::optional<Op> operator_of(const Site& site) {
  return site.use == Use::Update ? site.node->as<Tasklet>()->resolve : std::nullopt;
}

/// The maps whose index an updated element determines. One that is known may give away another, as in `a[i, i + j]`.
std::vector<const Loop*> owning_maps(const Setting& setting, const StorageEffects& updates,
                                     const std::vector<const Loop*>& maps) {
  std::vector<const Loop*> owners;
  for (std::size_t known = maps.size(); known != owners.size();) {
    known = owners.size();
    for (const Loop* map : maps) {
      if (std::ranges::count(owners, map) == 0 && !find_crossing(setting, updates, {.loop = map, .same = owners})) {
        owners.push_back(map);
      }
    }
  }
  return owners;
}

std::vector<Expr> fixed_subscripts(const Site& site, const Effects& effects, const std::vector<const Loop*>& owners) {
  std::vector<const Loop*> varying = loops_of(site);
  std::erase_if(varying, [&](const Loop* loop) { return std::ranges::count(owners, loop) > 0; });
  std::vector<Expr> fixed = site.memlet.operands();
  for (Expr& subscript : fixed) {
    const auto moves = [&](const Loop* loop) { return mentions(subscript, loop->index); };
    if (effects.changes(subscript) || std::ranges::any_of(varying, moves)) subscript = {};
  }
  return fixed;
}

void add_to(Collision& collision, const Site& site, std::vector<Expr> fixed) {
  Reduction wanted{collision.container, operator_of(site).value_or(Op::Add), std::move(fixed)};
  auto found = std::ranges::find_if(collision.reductions, [&](const Reduction& other) {
    return other.op == wanted.op && other.fixed == wanted.fixed;
  });
  if (found == collision.reductions.end()) found = collision.reductions.insert(found, std::move(wanted));
  found->tasklets.push_back(site.node);
  found->is_certain = found->is_certain || site.scope->depth == std::ssize(collision.across);
}

}  // namespace

bool rounds(Op resolve, Type type) { return is_float(type) && (resolve == Op::Add || resolve == Op::Mul); }

std::optional<Tasklet> as_update(const Tasklet& tasklet) {
  if (tasklet.resolve) return tasklet;
  const Expr& value = tasklet.value;
  if (value.is(Op::Sub) && value.operand(0) == tasklet.target)
    return Tasklet{tasklet.target, -value.operand(1), Op::Add};
  if (!resolves_conflicts(value.op(), value.type())) return std::nullopt;
  if (value.type() == Type::I64 && value.is(Op::Add)) return Tasklet{tasklet.target, value - tasklet.target, Op::Add};
  for (const std::size_t side : {0, 1}) {
    if (value.operand(side) == tasklet.target) return Tasklet{tasklet.target, value.operand(1 - side), value.op()};
  }
  return std::nullopt;
}

std::optional<Op> accumulation_of(const Tasklet& tasklet) {
  const Op op = tasklet.value.is(Op::Sub) ? Op::Add : tasklet.value.op();
  if (!rounds(op, tasklet.target.type())) return std::nullopt;
  const auto holds_target = [&](const auto& self, const Expr& part) -> bool {
    if (op == Op::Add && part.is(Op::Sub)) return self(self, part.operand(0));
    if (part.is(op)) return self(self, part.operand(0)) || self(self, part.operand(1));
    return part == tasklet.target;
  };
  return holds_target(holds_target, tasklet.value) ? std::optional(op) : std::nullopt;
}

bool is_prefix_sum(const Loop& loop) {
  if (loop.is_map() || loop.step != 1 || !loop.body.locals.empty() || loop.body.nodes.size() != 2) return false;
  const auto* add = loop.body.nodes[0]->as<Tasklet>();
  const auto* store = loop.body.nodes[1]->as<Tasklet>();
  if (add == nullptr || store == nullptr || add->resolve || store->resolve || !add->value.is(Op::Add)) return false;

  const Container& sum = *add->target.container();
  const bool is_word = sum.type == Type::U32 || sum.type == Type::U64;
  if (!is_word || !sum.is_scalar() || sum.space != Space::Private || add->value.operand(0) != add->target) return false;

  const Container& array = *store->target.container();
  const std::vector<Expr>& subscripts = store->target.operands();
  if (array.is_scalar() || array.may_alias || !array.strides.empty() || array.type != sum.type) return false;
  const Expr& term = add->value.operand(1);
  return subscripts.back() == Expr::variable(loop.index) && std::ranges::none_of(subscripts, &Expr::has_load) &&
         !mentions(term, sum.name) && !mentions(term, array.name) && !mentions(store->value, array.name) &&
         !mentions(loop.begin, sum.name);
}

std::optional<Op> reduction_of(const StorageEffects& storage) {
  std::optional<Op> resolve;
  for (const Site* site : storage.sites()) {
    const auto* tasklet = site->node->as<Tasklet>();
    if (tasklet == nullptr || tasklet->target != site->memlet || storage.container->may_alias) return std::nullopt;
    const std::optional<Tasklet> update = as_update(*tasklet);
    if (!update || update->tree_depth > 0 || mentions(update->value, storage.storage)) return std::nullopt;
    if (resolve && resolve != update->resolve) return std::nullopt;
    resolve = update->resolve;
  }
  return resolve;
}

Expr constant_stored(const StorageEffects& storage) {
  if (storage.is_read() || storage.container->may_alias) return {};
  Expr constant;
  for (const Site& write : storage.writes) {
    const auto* tasklet = write.node->as<Tasklet>();
    if (tasklet == nullptr || !tasklet->value.is(Op::Constant) || (constant && constant != tasklet->value)) return {};
    constant = tasklet->value;
  }
  return constant;
}

Expr only_element(const StorageEffects& storage, const Effects& effects) {
  const std::vector<const Site*> sites = storage.sites();
  const Expr& element = sites.front()->memlet;
  const auto moves = [&](const Loop* loop) { return mentions(element, loop->index); };
  const auto is_same = [&](const Site* site) {
    return site->memlet == element && !is_region(site->use) && std::ranges::none_of(loops_of(*site), moves);
  };
  const auto changes = [&](const Expr& subscript) { return effects.changes(subscript); };
  return std::ranges::all_of(sites, is_same) && std::ranges::none_of(element.operands(), changes) ? element : Expr();
}

std::optional<Op> common_operator(const Site& a, const Site& b) {
  return operator_of(a) == operator_of(b) && a.memlet.type() == b.memlet.type() ? operator_of(a) : std::nullopt;
}

bool Reduction::is_single_element() const {
  return std::ranges::all_of(fixed, [](const Expr& subscript) { return static_cast<bool>(subscript); });
}

bool Collision::is_fixed() const {
  return can_wait && !container->may_alias && std::ranges::all_of(reductions, &Reduction::is_single_element);
}

bool Collision::is_total() const { return is_fixed() && std::ranges::count(across, false) == 0; }

bool Collision::can_be_copied() const { return !container->may_alias && is_only_updated && has_one_operator(); }

bool Collision::has_one_operator() const {
  return std::ranges::count(reductions, reductions.front().op, &Reduction::op) == std::ssize(reductions);
}

bool iterations_collide(Analyses& analyses, const Facts& facts, const NodePtr& node, const Container& container) {
  const Effects& effects = analyses.effects(node);
  const StorageEffects* storage = effects.find(container);
  const Setting setting = setting_in(effects, analyses.solver(), facts);
  return storage != nullptr && find_crossing(setting, *storage, {.loop = node->as<Loop>()}).has_value();
}

// A map promises that its iterations meet in updates alone, so only those are compared.
std::vector<Collision> collisions_in(const NodePtr& nest, std::size_t depth, Solver& solver, const Facts& facts) {
  if (!any_node(*nest, is_update)) return {};
  const Effects effects(nest);
  const Setting setting = setting_in(effects, solver, facts);
  std::vector<const Loop*> maps = perfect_nest(*nest->as<Loop>(), is_loop);
  maps.resize(depth);

  std::vector<Collision> collisions;
  for (const StorageEffects& storage : effects.storages()) {
    StorageEffects updates{storage.storage, storage.container};
    std::ranges::copy_if(storage.writes, std::back_inserter(updates.writes),
                         [](const Site& site) { return site.use == Use::Update; });
    const std::vector<const Loop*> owners = owning_maps(setting, updates, maps);
    if (owners.size() == depth) continue;

    // The bounds of the outermost map are read before any iteration.
    std::vector<const Site*> others = storage.sites();
    std::erase_if(others, [](const Site* site) { return site->scope == nullptr; });
    for (const Site& site : updates.writes) {
      auto collision =
          std::ranges::find(collisions, site.memlet.name(), [](const Collision& c) { return c.container->name; });
      if (collision == collisions.end()) {
        collision = collisions.insert(collision, {site.memlet.container()});
        for (const Loop* map : maps) collision->across.push_back(std::ranges::count(owners, map) == 0);
        collision->is_only_updated = others.size() == updates.writes.size();
      }
      add_to(*collision, site, fixed_subscripts(site, effects, owners));
      collision->can_wait =
          collision->can_wait && std::ranges::all_of(others, [&](const Site* other) {
            return common_operator(site, *other) || Overlap::within(setting, site, *other, owners).is_empty();
          });
    }
  }
  return collisions;
}

}  // namespace sdfuse::core
