#include "passes/schedule/cuda/collisions.h"

#include <algorithm>

#include "analysis/bounds/symbolic.h"
#include "graph/linear.h"
#include "graph/make.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/band.h"
#include "passes/schedule/cuda/memory.h"

namespace sdfuse::core::cuda {
namespace {

using Names = std::set<std::string>;

bool varies(const Expr& expr, const Names& varying) {
  return reads_device(expr) ||
         any_part(expr, [&](const Expr& part) { return part.is(Op::Variable) && varying.contains(part.name()); });
}

bool are_apart(const Expr& a, const Expr& b, const Names& varying) {
  for (std::size_t d = 0; d < a.operands().size(); ++d) {
    if (!varies(a.operand(d), varying) && constant_difference(a.operand(d), b.operand(d)).value_or(0) != 0) return true;
  }
  return false;
}

/// What a band's body does to each container that it updates.
class Survey {
 public:
  explicit Survey(const Band& band) : band_(band) {
    const Effects outside = Effects::of_scope(band.body);
    for_each_node(band.body, [&](const Node& node) {
      if (const auto* loop = node.as<Loop>()) inner_.emplace(loop->index, loop);
      const auto* tasklet = node.as<Tasklet>();
      if (tasklet != nullptr && tasklet->resolve && outside.find(*tasklet->target.container()))
        note_update(node, *tasklet);
    });
    if (collisions_.empty()) return;
    for_all_memlets(band.body, [&](const Expr& memlet, Use use) {
      if (use != Use::Update) plain_[memlet.name()].push_back(memlet);
    });
  }

  std::vector<Collision> collisions() && {
    for (Collision& collision : collisions_) {
      const Names varying = undetermined(collision);
      for (const Loop& loop : band_.loops) collision.across.push_back(varying.contains(loop.index));
      collision.kind = kind_of(collision, varying);
      collision.is_only_updated = plain_[collision.container->name].empty();
    }
    std::erase_if(collisions_, [](const Collision& c) { return std::ranges::count(c.across, true) == 0; });
    return std::move(collisions_);
  }

 private:
  void note_update(const Node& node, const Tasklet& tasklet) {
    auto collision = std::ranges::find_if(
        collisions_, [&](const Collision& known) { return known.container->name == tasklet.target.name(); });
    if (collision == collisions_.end()) collision = collisions_.insert(collision, {tasklet.target.container()});
    auto update = std::ranges::find_if(collision->updates, [&](const Update& known) {
      return known.target == tasklet.target && known.op == tasklet.resolve;
    });
    if (update == collision->updates.end()) {
      update = collision->updates.insert(update, {tasklet.target, tasklet.resolve.value_or(Op::Add)});
    }
    update->is_certain |= std::ranges::count(band_.body.nodes, &node, &NodePtr::get) > 0;
  }

  // Whether a subscript, which all updates share, gives each iteration of `loop` elements of its own.
  bool separates(const Expr& subscript, const Loop& loop, const Names& varying) const {
    if (const auto inner = subscript.is(Op::Variable) ? inner_.find(subscript.name()) : inner_.end();
        inner != inner_.end()) {
      const Loop& tile = *inner->second;
      const auto offset = slope_in(tile.begin, loop.index);
      return tile.step == 1 && offset && !varies(offset->rest, varying) &&
             most_trips(tile).value_or(INT64_MAX) <= std::abs(offset->slope.as_int().value_or(0)) * loop.step;
    }
    const auto slope = slope_in(subscript, loop.index);
    return slope && slope->slope.as_int().value_or(0) != 0 && !varies(slope->rest, varying);
  }

  // The indices whose values the updated element does not determine.
  Names undetermined(const Collision& collision) const {
    Names varying;
    for (const Loop& loop : band_.loops) varying.insert(loop.index);
    for (const auto& [index, loop] : inner_) varying.insert(index);
    const Expr& first = collision.updates.front().target;
    for (std::size_t round = 0; round < band_.loops.size(); ++round) {
      for (std::size_t d = 0; d < first.operands().size(); ++d) {
        const auto agrees = [&](const Update& update) { return update.target.operand(d) == first.operand(d); };
        if (!std::ranges::all_of(collision.updates, agrees)) continue;
        for (const Loop& loop : band_.loops) {
          if (separates(first.operand(d), loop, varying)) varying.erase(loop.index);
        }
      }
    }
    return varying;
  }

  Collision::Kind kind_of(const Collision& collision, const Names& varying) {
    if (collision.container->may_alias) return Collision::Kind::Entangled;
    const auto& updates = collision.updates;
    const std::vector<Expr>& plain = plain_[collision.container->name];
    const auto is_fixed = [&](const Update& update) {
      const auto is_apart = [&](const Expr& other) { return are_apart(update.target, other, varying); };
      return std::ranges::none_of(update.target.operands(), [&](const Expr& s) { return varies(s, varying); }) &&
             std::ranges::all_of(plain, is_apart) &&
             std::ranges::all_of(updates, [&](const Update& u) { return u.op == update.op || is_apart(u.target); });
    };
    if (std::ranges::all_of(updates, is_fixed)) return Collision::Kind::Fixed;
    if (!plain.empty() || std::ranges::count(updates, updates.front().op, &Update::op) != std::ssize(updates)) {
      return Collision::Kind::Entangled;
    }
    const auto is_indirect = [](const Update& u) { return std::ranges::any_of(u.target.operands(), reads_device); };
    return std::ranges::any_of(updates, is_indirect) ? Collision::Kind::Scattered : Collision::Kind::Spread;
  }

  const Band& band_;
  std::map<std::string, const Loop*> inner_;
  std::map<std::string, std::vector<Expr>> plain_;
  std::vector<Collision> collisions_;
};

Expr commit_condition(const Band& band, const Accumulator& accumulator) {
  const Container& container = *accumulator.update.target.container();
  if (container.is_scalar() && !container.is_argument()) return Expr::boolean(true);
  Expr ran = Expr::boolean(true);
  for (const Loop& loop : band.loops) ran = both(ran, less(loop.begin, loop.end));
  return accumulator.update.is_certain && !reads_device(ran) ? ran
                                                             : has_effect(accumulator.update.op, accumulator.scalar);
}

}  // namespace

bool Collision::is_total() const { return kind == Kind::Fixed && std::ranges::count(across, false) == 0; }

std::vector<Collision> collisions_of(const Band& band) { return Survey(band).collisions(); }

std::set<std::string> names_of(const std::vector<Collision>& collisions) {
  std::set<std::string> names;
  for (const Collision& collision : collisions) names.insert(collision.container->name);
  return names;
}

Expr has_effect(Op op, const Expr& value) {
  if (op == Op::FMin || op == Op::FMax) return Expr::make(Op::Eq, {value, value});
  const Type type = value.type();
  if (op != Op::Add || !is_float(type)) return Expr::make(Op::Ne, {value, identity(op, type)});
  const Expr zero = Expr::real(0, type);
  const Expr sign = Expr::make(Op::CopySign, {Expr::real(1, type), value});
  return either(Expr::make(Op::Ne, {value, zero}), greater(sign, zero));
}

std::vector<Accumulator> redirect_to_scalars(ScheduleContext& context, Band& band, std::set<std::string> kept) {
  std::vector<Accumulator> accumulators;
  const auto add = [&](const Update& update, int tree_depth) {
    const ContainerPtr scalar = context.transient(stem_of(update.target.name()) + "_acc", update.target.type());
    accumulators.push_back({update, Expr::load(scalar), tree_depth});
    kept.insert(scalar->name);
    return accumulators.back().scalar;
  };
  for (NodePtr& node : band.body.nodes) {
    const auto* tree = node->as<Tasklet>();
    if (tree == nullptr || tree->tree_depth == 0 || kept.contains(tree->target.name())) continue;
    const Expr scalar = add({tree->target, *tree->resolve, true}, tree->tree_depth);
    node = make_node(node->origin, Tasklet{scalar, tree->value, tree->resolve, tree->tree_depth});
  }
  for (const Collision& collision : collisions_of(band)) {
    if (!collision.is_total() || kept.contains(collision.container->name)) continue;
    for (const Update& update : collision.updates) add(update, 0);
  }
  band.body = rewrite_tasklets(band.body, [&](const NodePtr& node, const Tasklet& tasklet) -> std::vector<NodePtr> {
    for (const auto& [update, scalar, tree_depth] : accumulators) {
      if (tree_depth == 0 && tasklet.resolve == update.op && tasklet.target == update.target) {
        return {make_update(node->origin, scalar, update.op, tasklet.value)};
      }
    }
    return {node};
  });
  return accumulators;
}

Body declare(const Origin& origin, const std::vector<Accumulator>& accumulators) {
  Body body;
  for (const auto& [update, scalar, tree_depth] : accumulators) {
    body.locals.push_back(scalar.container());
    body.nodes.push_back(assignment(origin, scalar, identity(update.op, scalar.type())));
  }
  return body;
}

std::vector<NodePtr> commit(const Band& band, const std::vector<Accumulator>& accumulators) {
  Body body;
  for (const Accumulator& accumulator : accumulators) {
    const NodePtr fold = make_update(band.origin, accumulator.update.target, accumulator.update.op, accumulator.scalar);
    append(body, guarded(band.origin, commit_condition(band, accumulator), body_of({fold})));
  }
  return body.nodes;
}

}  // namespace sdfuse::core::cuda
