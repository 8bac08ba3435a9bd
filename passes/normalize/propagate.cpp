#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "analysis/dependence.h"
#include "analysis/values/flow.h"
#include "graph/extremes.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/normalize/normalize.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

// Index arithmetic is copied into its users, where the analysis can see it, and never hidden behind a scalar.
bool is_index_arithmetic(const Expr& value) {
  return !has_array_load(value) && !any_part(value, [](const Expr& part) { return is_float(part.type()); });
}

bool is_worth_copying(const Expr& value) {
  return value.operands().empty() || (value.size() <= tuning::kLargestCopiedExpression && is_index_arithmetic(value));
}

/// One forward walk. A fact is never searched for and deleted: it carries the time when it was learnt, and is stale
/// once something that it mentions has been written since.
class Propagator : public FlowWalk {
 public:
  explicit Propagator(NameSupply& names) : names_(names) {}

  Body walk(const Body& body) override {
    Frame frame{.locals = body.locals, .loop_depth = loop_depth_};
    frame.slots.reserve(body.nodes.size());
    Frame* outer = std::exchange(frame_, &frame);
    for (const NodePtr& node : body.nodes) add(visit(node), frame);
    frame_ = outer;
    for (auto& [key, previous] : std::ranges::reverse_view(frame.overwritten)) equals_[key] = std::move(previous);
    for (const std::string& array : frame.stored) {
      std::erase_if(stores_[array], [&](const Store& store) { return store.frame == &frame; });
    }
    Body result{.locals = std::move(frame.locals)};
    for (Slot& slot : frame.slots) {
      if (slot.prelude) result.nodes.push_back(std::move(slot.prelude));
      if (slot.node) result.nodes.push_back(std::move(slot.node));
    }
    return result;
  }

 private:
  struct Fact {
    Expr replacement;
    Expr scalar;  // The one whose assignment made the fact.
    Expr value;   // What was assigned.
    int time = 0;
  };
  struct Slot {
    NodePtr prelude;
    NodePtr node;
  };
  struct Frame {
    std::vector<ContainerPtr> locals;
    int loop_depth = 0;
    std::vector<Slot> slots;
    std::vector<std::pair<Expr, Fact>> overwritten;
    std::vector<std::string> stored;
  };
  struct Store {
    Expr memlet;
    Frame* frame;
    std::size_t slot;
    int time;
    int breaks;  // How many breaks the walk had passed.
    bool is_read = false;
    Expr holder;  // The scalar that holds the stored value too, once a load has asked for it.
  };

  void mark_all_written(const Node& root) {
    for_each_node(root, [&](const Node& node) {
      for_each_expr(node, [&](const Expr& expr, Use use) {
        if (!writes(use)) return;
        clock_.note_write(*expr.container());
        if (const auto found = stores_.find(expr.name()); found != stores_.end()) found->second.clear();
      });
    });
  }

  void learn(const Expr& key, Fact fact, Frame& frame) {
    frame.overwritten.emplace_back(key, std::exchange(equals_[key], std::move(fact)));
  }

  Expr holder_of(Store& store) {
    if (store.holder) return store.holder;
    Slot& slot = store.frame->slots[store.slot];
    const Tasklet tasklet = *slot.node->as<Tasklet>();
    if (tasklet.value.is(Op::Constant)) return tasklet.value;
    if (store.frame->loop_depth != frame_->loop_depth) return {};
    const Container& array = *store.memlet.container();
    const std::string name = names_.fresh(array.is_argument() ? array.name + "_new" : array.name);
    store.holder = Expr::load(store.frame->locals.emplace_back(make_transient(name, array.type)));
    slot = {make_node(slot.node->origin, Tasklet{store.holder, tasklet.value}),
            make_node(slot.node->origin, Tasklet{tasklet.target, store.holder})};
    return store.holder;
  }

  Expr forwarded(const Expr& memlet, Use use) {
    const auto found = stores_.find(memlet.name());
    if (found == stores_.end()) return {};
    for (Store& store : found->second) {
      if (use != Use::Value || store.memlet != memlet || !clock_.has_unchanged_operands(memlet, store.time)) continue;
      if (Expr holder = holder_of(store)) return holder;
    }
    for (Store& store : found->second)
      store.is_read = store.is_read || is_region(use) || !are_apart(store.memlet, memlet);
    return {};
  }

  Expr evaluated(const Expr& original) {
    if (!original.has_load()) return original;
    Expr expr = map_operands(original, [&](const Expr& operand) { return evaluated(operand); });
    if (expr.is(Op::Load) && !expr.operands().empty()) {
      if (Expr stored = forwarded(expr, Use::Value)) return stored;
    }
    const auto found = equals_.find(expr);
    if (found == equals_.end()) return expr;
    const Fact& fact = found->second;
    const bool holds = fact.replacement && clock_.written_at(*fact.scalar.container()) == fact.time &&
                       clock_.is_unchanged_since(fact.value, fact.time);
    return holds ? fact.replacement : expr;
  }

  static bool is_plain_store(const Node& node) {
    const auto* tasklet = node.as<Tasklet>();
    return tasklet != nullptr && !tasklet->resolve && !tasklet->target.container()->may_alias;
  }

  NodePtr evaluate(const NodePtr& original) override {
    NodePtr node = map_exprs(original, [&](const Expr& expr, Use use) {
      if (use == Use::Value) return evaluated(expr);
      const Expr memlet = map_operands(expr, [&](const Expr& subscript) { return evaluated(subscript); });
      if (reads(use)) forwarded(memlet, use);
      return memlet;
    });
    if (control_of(*node) == Control::Straight && !is_plain_store(*node)) mark_all_written(*node);
    return node;
  }

  NodePtr repeat(const NodePtr& loop) override {
    if (is_scheduled(*loop)) return fork(loop);
    mark_all_written(*loop);
    ++loop_depth_;
    NodePtr result = FlowWalk::repeat(loop);
    --loop_depth_;
    return result;
  }

  // A scalar that one member of a pack or one block of threads sets is not at hand in the next.
  NodePtr fork(const NodePtr& node) override {
    mark_all_written(*node);
    for_all_memlets(body_of({node}), [&](const Expr& memlet, Use) { forwarded(memlet, Use::ReadRegion); });
    return node;
  }

  void leave() override { ++breaks_; }

  void add(const NodePtr& node, Frame& frame) {
    is_plain_store(*node) ? assign(node, frame) : frame.slots.push_back({.node = node});
  }

  void assign(const NodePtr& node, Frame& frame) {
    const auto& [target, value, resolve, tree_depth] = *node->as<Tasklet>();
    if (target == value) return;
    clock_.note_write(*target.container());
    frame.slots.push_back({.node = node});
    if (!target.operands().empty()) return store(target, frame);
    if (is_worth_copying(value)) {
      learn(target, {as_stored(value), target, value, clock_.now()}, frame);
    } else if (!target.container()->is_argument() && !is_index_arithmetic(value)) {
      learn(value, {target, target, value, clock_.now()}, frame);
    }
  }

  void store(const Expr& target, Frame& frame) {
    std::vector<Store>& stores = stores_[target.name()];
    for (const Store& earlier : stores) {
      const bool is_dead = earlier.frame == &frame && !earlier.is_read && earlier.breaks == breaks_ &&
                           earlier.memlet == target && clock_.has_unchanged_operands(target, earlier.time);
      if (is_dead) frame.slots[earlier.slot].node = nullptr;
    }
    std::erase_if(stores, [&](const Store& earlier) { return !are_apart(earlier.memlet, target); });
    if (stores.size() == tuning::kMostStoresPerArray) stores.erase(stores.begin());
    stores.push_back({target, &frame, frame.slots.size() - 1, clock_.now(), breaks_});
    frame.stored.push_back(target.name());
  }

  NameSupply& names_;
  WriteClock clock_;
  Frame* frame_ = nullptr;
  int loop_depth_ = 0;
  int breaks_ = 0;
  std::unordered_map<Expr, Fact> equals_;
  std::unordered_map<std::string, std::vector<Store>> stores_;
};

}  // namespace

Body propagate_values(const Body& body, NameSupply& names) { return Propagator(names).walk(body); }

}  // namespace sdfuse::core
