#include "passes/loops/predicate.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "analysis/bounds/symbolic.h"
#include "analysis/determinism.h"
#include "graph/make.h"

namespace sdfuse::core {
namespace {

Expr always() { return Expr::boolean(true); }
Expr number(std::int64_t value, Type type) { return Expr::constant(convert(Value::integer(value), type)); }

// These evaluate both operands.
Expr all_of(const Expr& a, const Expr& b) { return a.is_true() ? b : fold(Op::BitAnd, {a, b}); }
Expr chosen(const Expr& condition, const Expr& then, const Expr& otherwise) {
  if (then.type() != Type::Bool || condition.is(Op::Constant)) return select(condition, then, otherwise);
  return fold(Op::BitOr, {all_of(condition, then), all_of(negation(condition), otherwise)});
}

bool is_element(const Expr& expr) { return expr.is(Op::Load) && !expr.operands().empty(); }
bool is_delicate(const Expr& expr) {
  return any_part(expr, [](const Expr& part) { return is_element(part) || is_math_function(part.op()); });
}

class Predicator {
 public:
  Predicator(const NodePtr& map, const Place& place, Solver& solver, NameSupply& names)
      : map_(map), loop_(*map->as<Loop>()), effects_(map), outside_(place.facts), solver_(solver), names_(names) {
    inside_ = facts_inside(place.facts, *map, loop_.body);
    for (const NodePtr& node : loop_.body.nodes) {
      for_each_expr(*node, [&](const Expr& expr, Use) { note_sure_accesses(expr); });
    }
  }

  Body run() && {
    flatten(loop_.body, always());
    Loop loop = loop_;
    loop.body = std::move(body_);
    before_.nodes.push_back(make_node(map_->origin, std::move(loop)));
    return std::move(before_);
  }

 private:
  // A subscript that every iteration uses is within its extent, wherever else it occurs.
  void note_sure_accesses(const Expr& expr) {
    for (std::size_t d = 0; d < (is_lazy(expr.op()) ? 1 : expr.operands().size()); ++d) {
      note_sure_accesses(expr.operand(d));
      if (expr.is(Op::Load) && !effects_.changes(expr.operand(d))) sure_.insert(in_extent(expr, d));
    }
  }

  bool proves(const Facts& facts, const Expr& claim) const {
    return claim.is_true() || (is_fixed_input(claim) && solver_.proves(facts, claim));
  }

  bool is_in_bounds(const Expr& memlet) {
    for (std::size_t d = 0; d < memlet.operands().size(); ++d) {
      const Expr claim = in_extent(memlet, d);
      if (!sure_.contains(claim) && !proves(inside_, claim)) return false;
      sure_.insert(claim);
    }
    return true;
  }

  bool is_invariant(const Expr& memlet) const {
    return !mentions(memlet, loop_.index) && !effects_.changes(memlet) &&
           std::ranges::none_of(memlet.operands(), [](const Expr& e) { return any_part(e, is_element); });
  }

  Expr hoisted(const Expr& memlet) {
    Expr& value = hoisted_[memlet];
    if (value) return value;
    Expr is_safe = always();
    for (std::size_t d = 0; d < memlet.operands().size(); ++d) {
      if (!proves(outside_, in_extent(memlet, d))) is_safe = both(is_safe, in_extent(memlet, d));
    }
    return value = stored(before_, memlet.name(), select(is_safe, memlet, number(0, memlet.type())));
  }

  Expr stored(Body& body, const std::string& name, const Expr& value) {
    Expr scalar = Expr::load(body.locals.emplace_back(make_transient(names_.fresh(name), value.type())));
    body.nodes.push_back(assignment(origin_, scalar, value));
    return scalar;
  }

  // The same value wherever `mask` holds, and safe to evaluate anywhere. The mask is spelled out only if it is needed.
  Expr eager(const Expr& expr, const Expr& mask) {
    if (is_lazy(expr.op())) return eager_choice(expr, mask);
    if (is_element(expr) && is_invariant(expr)) return hoisted(expr);
    Expr rebuilt = map_operands(expr, [&](const Expr& operand) { return eager(operand, mask); });
    if (mask.is_true()) return rebuilt;
    if (is_element(expr)) {
      if (is_in_bounds(expr)) return stored(body_, expr.name(), rebuilt);
      return stored(body_, expr.name(), masked_load(mask, rebuilt));
    }
    if (!is_math_function(rebuilt.op())) return rebuilt;
    // Vector math takes a slow path for any lane with a special argument.
    const Expr call = map_operands(rebuilt, [&](const Expr& operand) {
      return operand.is(Op::Constant) ? operand : select(mask, operand, number(1, operand.type()));
    });
    return stored(body_, std::string(info(expr.op()).spelling) + "_result", call);
  }

  // Compilers vectorize a choice between numbers, but not one between booleans.
  Expr masked_load(const Expr& mask, const Expr& memlet) {
    if (memlet.type() != Type::Bool) return select(mask, memlet, number(0, memlet.type()));
    const Expr byte = stored(body_, memlet.name(), select(mask, converted(Type::U8, memlet), number(0, Type::U8)));
    return converted(Type::Bool, byte);
  }

  Expr eager_choice(const Expr& expr, const Expr& mask) {
    const auto& operands = expr.operands();
    Expr condition = eager(operands[0], mask);
    const bool needs_masks = std::any_of(operands.begin() + 1, operands.end(), is_delicate);
    const bool is_repeated = needs_masks || (expr.is(Op::Select) && expr.type() == Type::Bool);
    if (is_repeated && condition.size() > 1) condition = stored(body_, "holds", condition);
    const Expr then = eager(operands[1], all_of(mask, expr.is(Op::Or) ? negation(condition) : condition));
    if (!expr.is(Op::Select)) return fold(expr.is(Op::And) ? Op::BitAnd : Op::BitOr, {condition, then});
    return chosen(condition, then, eager(operands[2], all_of(mask, negation(condition))));
  }

  static bool is_private(const Expr& memlet) {
    return !memlet.container()->is_argument() && memlet.container()->space == Space::Private;
  }

  void flatten(const Body& body, const Expr& mask) {
    for (const ContainerPtr& local : body.locals) {
      body_.locals.push_back(local);
      declared_under_[local->name] = mask;
    }
    for (const NodePtr& node : body.nodes) {
      origin_ = node->origin;
      if (const auto* branch = node->as<Branch>()) {
        const Expr taken = stored(body_, "taken", all_of(mask, eager(branch->condition, mask)));
        flatten(branch->then, taken);
        if (branch->otherwise.nodes.empty()) continue;
        flatten(branch->otherwise, stored(body_, "skipped", all_of(mask, negation(taken))));
      } else {
        flatten(*node->as<Tasklet>(), mask);
      }
    }
  }

  void flatten(const Tasklet& tasklet, const Expr& mask) {
    const Expr value = eager(tasklet.value, mask);
    const Expr target = map_operands(tasklet.target, [&](const Expr& subscript) { return eager(subscript, mask); });
    const auto local = declared_under_.find(target.name());
    const bool is_local = local != declared_under_.end() && !is_element(target);
    if (mask.is_true() || (is_local && local->second == mask)) {
      body_.nodes.push_back(make_node(origin_, Tasklet{target, value, tasklet.resolve}));
    } else if (is_local || (is_private(target) && is_in_bounds(tasklet.target))) {
      // Inside the choice, a load from the workspace would be masked.
      const Expr old = is_local ? target : stored(body_, target.name(), target);
      const Expr updated = tasklet.resolve ? fold(*tasklet.resolve, {old, value}) : value;
      body_.nodes.push_back(assignment(origin_, target, chosen(mask, updated, old)));
    } else {
      append(body_, guarded(origin_, mask, body_of({make_node(origin_, Tasklet{target, value, tasklet.resolve})})));
    }
  }

  const NodePtr& map_;
  const Loop& loop_;
  Effects effects_;
  Facts outside_;
  Facts inside_;
  Solver& solver_;
  NameSupply& names_;
  Origin origin_;  ///< Of the statement at hand.
  Body before_;
  Body body_;
  std::unordered_set<Expr> sure_;
  std::unordered_map<Expr, Expr> hoisted_;
  std::unordered_map<std::string, Expr> declared_under_;
};

bool surely_writes(const Body& body, const Expr& element) {
  return std::ranges::any_of(body.nodes, [&](const NodePtr& node) {
    const auto* branch = node->as<Branch>();
    if (branch == nullptr) return node->as<Tasklet>()->target == element;
    return surely_writes(branch->then, element) && surely_writes(branch->otherwise, element);
  });
}

// An element that every path overwrites gets one store at the end, instead of several under masks.
NodePtr with_merged_stores(const NodePtr& map, NameSupply& names) {
  Loop loop = *map->as<Loop>();
  const Effects effects(map);
  for (const StorageEffects& storage : effects.storages()) {
    if (storage.writes.size() < 2 || storage.is_read()) continue;
    const Expr& element = storage.writes.front().memlet;
    const auto is_steady = [&](const Expr& subscript) { return !effects.changes(subscript); };
    if (!std::ranges::all_of(storage.writes, [&](const Site& site) { return site.memlet == element; }) ||
        !std::ranges::all_of(element.operands(), is_steady) || !surely_writes(loop.body, element)) {
      continue;
    }
    const Expr value = Expr::load(make_transient(names.fresh(element.name()), element.type()));
    loop.body = rewrite_memlets(loop.body, [&](const Expr& memlet) { return memlet == element ? value : memlet; });
    loop.body.locals.push_back(value.container());
    loop.body.nodes.push_back(assignment(storage.writes.back().node->origin, element, value));
  }
  return make_node(map->origin, std::move(loop));
}

bool is_conditional(const Node& node) {
  bool found = node.as<Branch>() != nullptr;
  for_each_expr(node, [&](const Expr& expr, Use) {
    found = found || any_part(expr, [](const Expr& part) { return is_lazy(part.op()); });
  });
  return found;
}

}  // namespace

bool has_scalar_operation(const Node& node, FpMode mode, const std::function<bool(const Expr&)>& varies) {
  const auto is_scalar = [&](const Expr& part) {
    const bool divides = part.is(Op::FloorDiv) || part.is(Op::Mod);
    const bool needs_constant = divides || part.is(Op::PowInt);
    const bool has_no_vector_form =
        part.is(Op::Fmod) || (needs_constant && !part.operand(1).as_int()) ||
        (is_math_function(part.op()) && (mode == FpMode::Exact || !has_vector_form(part.op())));
    return has_no_vector_form && varies(part);
  };
  bool found = false;
  for_each_expr(node, [&](const Expr& expr, Use) { found = found || any_part(expr, is_scalar); });
  return found;
}

Body predicated(const NodePtr& map, const Place& place, FpMode mode, Solver& solver, NameSupply& names) {
  const Loop& loop = *map->as<Loop>();
  const auto varies = [&](const Expr& expr) { return expr.has_load() || mentions(expr, loop.index); };
  const auto stays_scalar = [&](const Node& node) {
    const bool is_statement = node.as<Tasklet>() != nullptr || node.as<Branch>() != nullptr;
    return !is_statement || has_scalar_operation(node, mode, varies);
  };
  if (!any_node(loop.body, is_conditional) || any_node(loop.body, stays_scalar)) return body_of({map});
  const NodePtr merged = with_merged_stores(map, names);
  return Predicator(merged, place, solver, names).run();
}

}  // namespace sdfuse::core
