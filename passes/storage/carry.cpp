#include <fmt/format.h>

#include <algorithm>

#include "analysis/dependence.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "graph/print.h"
#include "passes/edits.h"
#include "passes/plan.h"
#include "passes/storage/shrink.h"
#include "passes/storage/window.h"
#include "passes/tuning.h"

// The carries mirror memory: each element is loaded as it enters the window, and each store goes to both.
namespace sdfuse::core {
namespace {

/// The accesses of a loop to one column of an array.
struct Column {
  std::vector<const Site*> sites;
  Window window;
  std::vector<Expr> carries;

  const Expr& model() const { return sites.front()->memlet; }
  bool holds(const Expr& memlet) const {
    return memlet.name() == model().name() &&
           without(memlet.operands(), {window.dim}) == without(model().operands(), {window.dim});
  }
  std::int64_t age_of(const Expr& memlet) const { return window.age(window.offset_of(memlet.operand(window.dim))); }
  Expr element(std::int64_t age) const {
    std::vector<Expr> subscripts = model().operands();
    subscripts[window.dim] = window.base + (window.direction > 0 ? window.high - age : window.low + age);
    return model().with_operands(std::move(subscripts));
  }
};

class LevelCarrier {
 public:
  LevelCarrier(const NodePtr& node, const Place& place, PassContext& context)
      : node_(node), loop_(*node->as<Loop>()), effects_(context.effects(node)), place_(place), context_(context) {}

  Answer query(std::size_t position) {
    for (const StorageEffects& storage : effects_.storages()) {
      for (std::size_t dim = 0; dim < storage.container->rank() && !storage.container->may_alias; ++dim) {
        if (add_columns(storage, dim)) break;
      }
    }
    if (columns_.empty()) return refusal_ ? Answer(*refusal_) : Answer();
    std::vector<std::string> arrays;
    std::int64_t levels = 0;
    for (const Column& column : columns_) {
      const std::string name = quote_name(column.model().name());
      if (std::ranges::count(arrays, name) == 0) arrays.push_back(name);
      levels = std::max(levels, column.window.depth());
    }
    const std::string message = fmt::format("{} {} {} levels in scalars carried through {}", fmt::join(arrays, ", "),
                                            arrays.size() == 1 ? "has" : "have up to", levels, describe(*node_));
    return Plan{{Rule::Carry, message, {node_->origin}},
                [*this, position](Edits& edits) mutable { edits.replace(position, rewritten()); }};
  }

 private:
  Body rewritten() {
    for (Column& column : columns_)
      column.carries = make_carries(*column.model().container(), column.window.depth(), context_.names());
    Body result;
    Loop loop = loop_;
    loop.body = {};
    for (const Column& column : columns_) {
      for (std::int64_t age = 1; age < column.window.depth(); ++age) {
        result.locals.push_back(column.carries[age].container());
        append(result, load(column.carries[age], substitute(column.element(age), {{loop_.index, loop_.begin}}),
                            Expr::boolean(true)));
      }
      loop.body.locals.push_back(column.carries[0].container());
      append(loop.body, load(column.carries[0], column.element(0), negation(overwritten_when(column))));
    }
    append(loop.body, through_carries(loop_.body));
    for (const Column& column : columns_) append(loop.body, rotation(node_->origin, column.carries));
    result.nodes.push_back(make_node(node_->origin, std::move(loop)));
    return result;
  }

  bool is_fixed_in_loop(const Site& site, const Expr& subscript) const {
    return is_bound_like(subscript) &&
           std::ranges::none_of(loops_of(site), [&](const Loop* loop) { return mentions(subscript, loop->index); });
  }

  // Reading ahead of the program's own accesses must not touch what another thread writes.
  bool may_stray_into_other_thread(const StorageEffects& storage, const Window& window) const {
    return storage.container->role != Role::In && std::ranges::any_of(place_.indices, [&](const std::string& index) {
             return mentions(window.base, index) || mentions(loop_.begin, index) || mentions(loop_.end, index);
           });
  }

  static bool is_alone(const Column& column, const StorageEffects& storage) {
    const bool is_written = std::ranges::any_of(column.sites, [](const Site* site) { return writes(site->use); });
    return std::ranges::all_of(storage.sites(), [&](const Site* site) {
      if (is_region(site->use) || site->use == Use::Update) return false;
      if (column.holds(site->memlet) || (!is_written && !writes(site->use))) return true;
      std::vector<Expr> same_level = site->memlet.operands();
      same_level[column.window.dim] = column.model().operand(column.window.dim);
      return are_apart(column.model(), site->memlet.with_operands(std::move(same_level)));
    });
  }

  void refuse(const Site& read, Reason reason, const std::string& cause) {
    if (refusal_ || !context_.is_explaining()) return;
    refusal_ = Remark{Rule::Carry,
                      fmt::format("cannot carry {} in scalars through {}: {}", quote_name(read.memlet.name()),
                                  describe(*node_), cause),
                      {node_->origin},
                      Refusal{reason, read.memlet.name(), {note_of(read)}}};
  }

  bool add_columns(const StorageEffects& storage, std::size_t dim) {
    std::vector<Column> found;
    for (const Site* site : storage.sites()) {
      const auto known = std::ranges::find_if(found, [&](const Column& column) { return column.holds(site->memlet); });
      (known == found.end() ? found.emplace_back(Column{.window = {.dim = dim}}) : *known).sites.push_back(site);
    }
    const std::size_t before = columns_.size();
    for (Column& column : found) {
      const auto is_fixed = [&](const Expr& subscript) { return is_fixed_in_loop(*column.sites.front(), subscript); };
      if (!std::ranges::all_of(without(column.model().operands(), {dim}), is_fixed)) continue;
      const std::optional<Window> window = find_window(node_, column.sites, dim, place_, context_);
      if (!window || !is_bound_like(window->base)) continue;
      column.window = *window;
      const auto reads_behind = [&](const Site* site) { return !writes(site->use) && column.age_of(site->memlet) > 0; };
      const auto behind = std::ranges::find_if(column.sites, reads_behind);
      if (behind == column.sites.end()) continue;
      if (window->depth() > tuning::kDeepestCarry) {
        refuse(**behind, Reason::StillLive, fmt::format("it would take {} of them", window->depth()));
      } else if (may_stray_into_other_thread(storage, *window)) {
        refuse(**behind, Reason::Dependence, "loading ahead might touch what another thread writes");
      } else if (!is_alone(column, storage)) {
        refuse(**behind, Reason::Dependence, "another access may touch the same elements");
      } else {
        columns_.push_back(std::move(column));
      }
    }
    return columns_.size() > before;
  }

  /// When the newest element is surely stored before anything reads it, so that loading it would be a waste.
  static Expr overwritten_when(const Column& column) {
    const Site& first =
        **std::ranges::find_if(column.sites, [&](const Site* site) { return column.age_of(site->memlet) == 0; });
    Expr condition = Expr::boolean(first.use == Use::Write);
    for (const Scope* scope : scopes_of(first)) {
      if (scope->depth == 1) continue;
      const auto* branch = scope->node->as<Branch>();
      if (branch == nullptr || !is_bound_like(branch->condition)) return Expr::boolean(false);
      condition = both(condition, scope->otherwise ? negation(branch->condition) : branch->condition);
    }
    return condition;
  }

  std::vector<NodePtr> load(const Expr& carry, const Expr& element, Expr condition) const {
    for (std::size_t dim = 0; dim < element.operands().size(); ++dim) {
      const Expr& subscript = element.operand(dim);
      condition = both(condition, both(at_least(subscript, Expr::integer(0)),
                                       less(subscript, simplify(element.container()->shape[dim]))));
    }
    std::vector<NodePtr> nodes =
        guarded(node_->origin, condition, body_of({assignment(node_->origin, carry, element)})).nodes;
    nodes.insert(nodes.begin(), make_node(node_->origin, Tasklet{carry, converted(carry.type(), Expr::integer(0))}));
    return nodes;
  }

  Expr carry_for(const Expr& memlet) const {
    const auto column =
        std::ranges::find_if(columns_, [&](const Column& candidate) { return candidate.holds(memlet); });
    return column == columns_.end() ? memlet : column->carries[column->age_of(memlet)];
  }

  Body through_carries(const Body& body) const {
    const ExprRewrite from_carries = [&](const Expr& expr) {
      return transform(expr, [&](const Expr& part) { return part.is(Op::Load) ? carry_for(part) : part; });
    };
    Body result{.locals = body.locals};
    for (const NodePtr& original : body.nodes) {
      NodePtr node = map_exprs(original, [&](const Expr& expr, Use use) {
        return use == Use::Value ? from_carries(expr) : map_operands(expr, from_carries);
      });
      const auto* tasklet = node->as<Tasklet>();
      if (const Expr carry = tasklet != nullptr ? carry_for(tasklet->target) : Expr();
          carry && carry != tasklet->target) {
        result.nodes.push_back(make_node(node->origin, Tasklet{carry, tasklet->value}));
        node = make_node(node->origin, Tasklet{tasklet->target, carry});
      }
      result.nodes.push_back(map_bodies(node, [&](const Body& inner) { return through_carries(inner); }));
    }
    return result;
  }

  const NodePtr& node_;
  const Loop& loop_;
  const Effects& effects_;
  const Place& place_;
  PassContext& context_;
  std::vector<Column> columns_;
  std::optional<Remark> refusal_;
};

// With a map inside, the loop runs on the host or across threads, where a scalar is no register.
bool is_innermost_sweep(const Node& node) {
  const auto* loop = node.as<Loop>();
  return loop != nullptr && is_bound_like(loop->begin) &&
         !any_node(node, [](const Node& inner) { return is_map(inner) || inner.as<Transfer>() != nullptr; });
}

}  // namespace

Answer plan_carry(const Sequence& sequence, std::size_t position) {
  if (!is_innermost_sweep(*sequence[position])) return {};
  return LevelCarrier(sequence[position], sequence.place, sequence.context).query(position);
}

}  // namespace sdfuse::core
