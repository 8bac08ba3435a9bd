#include "passes/schedule/cpu/updates.h"

#include <algorithm>

#include "analysis/dependence.h"
#include "graph/make.h"
#include "passes/loops/accumulate.h"

namespace sdfuse::core::cpu {
namespace {

bool updates(const Site& site) { return site.use == Use::Update; }

std::optional<Op> operation_of(const Site& site) {
  return updates(site) ? site.node->as<Tasklet>()->resolve : std::nullopt;
}

std::vector<const StorageEffects*> contended_storage(const NodePtr& map, const Place& place, ScheduleContext& context) {
  std::vector<const StorageEffects*> contended;
  if (!any_node(*map, is_update)) return contended;
  for (const StorageEffects& storage : context.analyses().effects(map).storages()) {
    if (std::ranges::any_of(storage.writes, updates) &&
        iterations_collide(context.analyses(), place.facts, map, *storage.container)) {
      contended.push_back(&storage);
    }
  }
  return contended;
}

// Whether no access of another kind can see that the update was put off.
bool can_wait(const Setting& setting, const Site& site, const StorageEffects& storage) {
  return std::ranges::all_of(storage.sites(), [&](const Site* other) {
    const bool commutes = operation_of(*other) == operation_of(site) && other->memlet.type() == site.memlet.type();
    return commutes || Overlap::within(setting, site, *other).is_empty();
  });
}

std::vector<Expr> fixed_subscripts(const Site& site, const Effects& effects) {
  const std::vector<const Loop*> loops = loops_of(site);
  std::vector<Expr> fixed;
  for (const Expr& subscript : site.memlet.operands()) {
    const bool varies = any_part(subscript, [&](const Expr& part) {
      if (part.is(Op::Load)) return !part.operands().empty() || effects.changes(part);
      return part.is(Op::Variable) && std::ranges::find(loops, part.name(), &Loop::index) != loops.end();
    });
    fixed.push_back(varies ? Expr() : subscript);
  }
  return fixed;
}

void add_update(std::vector<Reduction>& reductions, const Site& site, Op op, const Effects& effects) {
  Reduction wanted{site.memlet.container(), op, fixed_subscripts(site, effects)};
  auto found = std::ranges::find_if(reductions, [&](const Reduction& other) {
    return other.container->name == wanted.container->name && other.op == op && other.fixed == wanted.fixed;
  });
  if (found == reductions.end()) found = reductions.insert(found, std::move(wanted));
  found->tasklets.push_back(site.node);
  found->is_conditional = found->is_conditional || scopes_of(site).size() > 1;
}

}  // namespace

bool is_contended(const NodePtr& map, const Place& place, ScheduleContext& context) {
  return !contended_storage(map, place, context).empty();
}

bool Reduction::is_single_element() const {
  return std::ranges::all_of(fixed, [](const Expr& subscript) { return static_cast<bool>(subscript); });
}

std::optional<std::vector<Reduction>> find_reductions(const NodePtr& map, const Place& place,
                                                      ScheduleContext& context) {
  std::vector<Reduction> reductions;
  for (const StorageEffects* storage : contended_storage(map, place, context)) {
    const Effects& effects = context.analyses().effects(map);
    const Setting setting = setting_in(effects, context.analyses().solver(), place.facts);
    for (const Site& site : storage->writes) {
      const auto op = operation_of(site);
      if (!op) continue;
      const bool rounds = is_float(site.memlet.type()) && (*op == Op::Add || *op == Op::Mul);
      if ((rounds && context.options().fp == FpMode::Exact) || !can_wait(setting, site, *storage)) return std::nullopt;
      add_update(reductions, site, *op, effects);
    }
  }
  return reductions;
}

Body redirected(const Body& body, const std::vector<Reduction>& reductions,
                const std::function<Expr(std::size_t, const Expr&)>& target) {
  Body result = body;
  for (NodePtr& node : result.nodes) {
    const auto own = std::ranges::find_if(reductions, [&](const Reduction& reduction) {
      return std::ranges::find(reduction.tasklets, node.get()) != reduction.tasklets.end();
    });
    if (own == reductions.end()) {
      node = map_bodies(node, [&](const Body& inner) { return redirected(inner, reductions, target); });
    } else {
      const Tasklet& tasklet = *node->as<Tasklet>();
      node = make_update(node->origin, target(static_cast<std::size_t>(own - reductions.begin()), tasklet.target),
                         own->op, tasklet.value);
    }
  }
  return result;
}

}  // namespace sdfuse::core::cpu
