#include "passes/schedule/cuda/host.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "analysis/bounds/symbolic.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/band.h"
#include "passes/schedule/cuda/band.h"
#include "passes/schedule/cuda/kernel.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/tuning.h"

namespace sdfuse::core::cuda {
namespace {

// The host's math library may round otherwise than the device's, and where an operation runs must not show.
bool has_math_function(const Expr& expr) {
  return any_part(expr, [](const Expr& part) { return is_math_function(part.op()); });
}

bool could_run_on_host(const NodePtr& node) {
  bool could = true;
  for_each_local({.nodes = {node}}, [&](const ContainerPtr& local) { could = could && is_small(*local); });
  for_each_node(*node, [&](const Node& part) {
    for_each_expr(part, [&](const Expr& expr, Use) { could = could && !has_math_function(expr); });
  });
  return could;
}

/// Decides which containers the host keeps.
class Residence {
 public:
  explicit Residence(const Program& program) {
    for (const ContainerPtr& argument : program.arguments) {
      declare(argument, argument->is_scalar() && !argument->may_change());
    }
    survey(program.body);
    for (bool changed = true; changed;) {
      changed = false;
      for (const Statement& statement : statements_) changed |= !runs_on_host(statement) && evict(statement);
    }
  }

  Containers placed() const {
    Containers result;
    for (const auto& [name, container] : declared_) {
      result[name] = in_space(*container, on_host_.contains(name) ? Space::Host : Space::Global);
    }
    for (const Statement& statement : statements_) {
      if (!runs_on_host(statement)) continue;
      for_each_local({.nodes = {statement.node}},
                     [&](const ContainerPtr& local) { result[local->name] = in_space(*local, Space::Host); });
    }
    return result;
  }

 private:
  struct Statement {
    NodePtr node;
    Containers used;
    Containers written;
    bool is_portable;
  };

  void declare(const ContainerPtr& container, bool on_host) {
    declared_[container->name] = container;
    if (on_host) on_host_.insert(container->name);
  }

  void survey(const Body& body) {
    for (const ContainerPtr& local : body.locals) {
      const bool fits = is_small(*local) && (local->is_scalar() || array_bytes_ < tuning::kMostHostArrayBytes);
      if (fits && !local->is_scalar()) array_bytes_ += constant_bytes(*local).value_or(0);
      declare(local, fits);
    }
    for (const NodePtr& node : body.nodes) survey(node);
  }

  void survey(const NodePtr& node) {
    if (!is_driven_by_host(*node)) {
      const Effects effects(node);
      statements_.push_back({node, effects.used(), effects.written(), could_run_on_host(node)});
      const auto* tasklet = node->as<Tasklet>();
      if (tasklet != nullptr && !tasklet->resolve && !tasklet->value.has_load()) preset_.insert(tasklet->target.name());
      return;
    }
    for_each_memlet(*node, [&](const Expr& memlet, Use use) {
      if (!is_region(use)) {
        steering_.insert(memlet.name());
      } else if (!memlet.container()->is_argument()) {
        on_host_.erase(memlet.name());
      }
    });
    if (is_launched(*node)) {
      for (const auto& [name, container] : Effects(node).written()) on_host_.erase(name);
    } else {
      for (const Body* body : bodies_of(*node)) survey(*body);
    }
  }

  bool runs_on_host(const Statement& statement) const {
    const auto is_here = [&](const auto& entry) { return on_host_.contains(entry.first); };
    return statement.is_portable && !statement.written.empty() && std::ranges::all_of(statement.used, is_here);
  }

  // A scalar that steers the host, and that the host can set at first, stays: its later values are fetched.
  bool evict(const Statement& statement) {
    const auto* tasklet = statement.node->as<Tasklet>();
    if (tasklet != nullptr && !tasklet->resolve && tasklet->target.container()->is_scalar() &&
        steering_.contains(tasklet->target.name()) && preset_.contains(tasklet->target.name())) {
      return false;
    }
    std::size_t evicted = 0;
    for (const auto& [name, container] : statement.written) evicted += on_host_.erase(name);
    return evicted > 0;
  }

  Containers declared_;
  std::vector<Statement> statements_;
  std::unordered_set<std::string> on_host_;
  std::unordered_set<std::string> steering_;
  std::unordered_set<std::string> preset_;
  std::int64_t array_bytes_ = 0;
};

/// Rewrites the host's expressions to read host storage alone.
class Fetcher {
 public:
  explicit Fetcher(ScheduleContext& context) : context_(context) {}

  Body rewrite(const Body& body) {
    Body result{.locals = body.locals};
    Copies outer = std::exchange(copies_, {});
    for (const NodePtr& node : body.nodes) {
      const NodePtr rewritten = rewrite(node, result);
      if (rewritten) result.nodes.push_back(rewritten);
      if (copies_.empty()) continue;
      const Effects effects(node);
      std::erase_if(copies_, [&](const auto& copy) { return effects.has_call() || effects.changes(copy.first); });
    }
    copies_ = std::move(outer);
    return result;
  }

 private:
  using Copies = std::unordered_map<Expr, Expr>;

  // Appends to `before` what must precede the node. Returns null if that is all.
  NodePtr rewrite(const NodePtr& node, Body& before) {
    if (!is_driven_by_host(*node)) {
      const auto* tasklet = node->as<Tasklet>();
      return tasklet != nullptr && tasklet->target.container()->space == Space::Host ? fetch_all(node, before) : node;
    }
    if (is_launched(*node)) return fetch_all(node, before);
    if (const auto* pack = node->as<Pack>()) return rewrite_pack(node->origin, *pack, before);
    if (const auto* loop = node->as<While>()) return rewrite_while(node->origin, *loop);
    if (can_predicate(*node)) return predicate(*node->as<Branch>(), node->origin, before);
    return map_bodies(fetch_all(node, before), [&](const Body& body) { return rewrite(body); });
  }

  NodePtr rewrite_pack(const Origin& origin, const Pack& pack, Body& before) {
    Pack result;
    for (const NodePtr& member : pack.members.nodes) {
      if (const NodePtr rewritten = rewrite(member, before)) result.members.nodes.push_back(rewritten);
    }
    return make_node(origin, std::move(result));
  }

  NodePtr rewrite_while(const Origin& origin, const While& loop) {
    Body body;
    Copies outer = std::exchange(copies_, {});
    const Expr condition = fetch(origin, loop.condition, body);
    copies_ = std::move(outer);
    if (body.nodes.empty()) return make_node(origin, While{condition, rewrite(loop.body)});
    append(body, guarded(origin, negation(condition), body_of({make_node(origin, Break{})})));
    append(body, rewrite(loop.body));
    return make_node(origin, While{Expr::boolean(true), body});
  }

  NodePtr fetch_all(const NodePtr& node, Body& before) {
    return map_exprs(node, [&](const Expr& expr, Use use) {
      if (use == Use::Value) return fetch(node->origin, expr, before);
      if (is_region(use) && expr.container()->space == Space::Host) return on_device(node->origin, expr, before);
      return map_operands(expr, [&](const Expr& subscript) { return fetch(node->origin, subscript, before); });
    });
  }

  Expr on_device(const Origin& origin, const Expr& value, Body& before) {
    before.locals.push_back(context_.transient("value", value.type(), {}, Space::Global));
    const Expr stored = Expr::load(before.locals.back());
    before.nodes.push_back(assignment(origin, stored, value));
    return stored;
  }

  // One transfer is enough: the device computes whatever needs more than one of its values.
  Expr fetch(const Origin& origin, const Expr& expr, Body& before) {
    std::vector<Expr> loads;
    for_each_part(expr, [&](const Expr& part) {
      const bool is_remote = part.is(Op::Load) && part.container()->space != Space::Host;
      if (is_remote && std::ranges::count(loads, part) == 0) loads.push_back(part);
    });
    if (loads.empty() && !has_math_function(expr)) return expr;
    const bool is_direct = loads.size() == 1 && !has_math_function(expr) &&
                           (loads[0].container()->is_scalar() || always_evaluates(expr, loads[0]));
    const Expr& wanted = is_direct ? loads[0] : expr;
    Expr& copy = copies_[wanted];
    if (!copy) {
      const Expr source = is_direct ? wanted : on_device(origin, expr, before);
      before.locals.push_back(context_.transient(stem_of(source.name()) + "_on_host", source.type(), {}, Space::Host));
      copy = Expr::load(before.locals.back());
      before.nodes.push_back(make_node(origin, Transfer{copy, source}));
    }
    if (!is_direct) return copy;
    return transform(expr, [&](const Expr& part) { return part == wanted ? copy : part; });
  }

  // Whether the branch's kernels can test its condition themselves, so that the host need not wait for it.
  bool can_predicate(const Node& node) const {
    const auto* branch = node.as<Branch>();
    if (branch == nullptr || !context_.options().optimize || !reads_device(branch->condition)) return false;
    Body arms = branch->then;
    append(arms, branch->otherwise);
    const auto is_plain_nest = [](const NodePtr& nest) {
      const auto is_special = [](const Node& n) { return is_tree(n) || is_scheduled(n); };
      return is_launched(*nest) && !any_node(*nest, is_special) && !nest->as<Loop>()->begin.has_load() &&
             !nest->as<Loop>()->end.has_load();
    };
    return arms.nodes.size() <= tuning::kMostPredicatedNests && std::ranges::all_of(arms.nodes, is_plain_nest) &&
           !Effects::of_scope(arms).changes(branch->condition);
  }

  NodePtr predicate(const Branch& branch, const Origin& origin, Body& before) {
    for (const Body* arm : {&branch.then, &branch.otherwise}) {
      append(before, Body{.locals = arm->locals});
      const Expr condition = arm == &branch.then ? branch.condition : negation(branch.condition);
      for (const NodePtr& nest : arm->nodes) {
        Band band = band_of(nest);
        band.body = {.nodes = {make_node(origin, Branch{condition, band.body, {}})}};
        append(before, band.nest());
      }
    }
    context_.note(origin, "the kernels of this branch test its condition, so the host does not wait for it");
    return nullptr;
  }

  ScheduleContext& context_;
  Copies copies_;  // What this sequence has fetched, and nothing has changed since.
};

}  // namespace

bool is_launched(const Node& node) {
  const auto* loop = node.as<Loop>();
  return loop != nullptr && loop->is_map() &&
         (!runs_at_most(node, tuning::kMostSerialTasklets) ||
          any_node(node, [](const Node& part) { return is_tree(part) || is_scheduled(part); }));
}

bool is_driven_by_host(const Node& node) {
  return breaks_out(node) || any_node(node, [](const Node& part) {
           return is_launched(part) || is_library_call(part) || part.as<Transfer>() != nullptr;
         });
}

Program divide_between_host_and_device(ScheduleContext& context, const Program& program) {
  const Containers placed = Residence(program).placed();
  Program result = program;
  for (ContainerPtr& argument : result.arguments) argument = placed.at(argument->name);
  result.body = Fetcher(context).rewrite(replace_containers(program.body, placed));
  return result;
}

}  // namespace sdfuse::core::cuda
