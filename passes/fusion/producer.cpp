#include "passes/fusion/producer.h"

#include <algorithm>

#include "analysis/bounds/symbolic.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "graph/make.h"
#include "passes/fusion/nests.h"
#include "passes/loops/nest.h"
#include "passes/normalize/normalize.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

bool is_plain_code(const Node& root) {
  int nodes = 0;
  return !breaks_out(root) && !any_node(root, [&](const Node& node) {
    const bool is_plain = node.as<Tasklet>() != nullptr || node.as<Branch>() != nullptr || node.as<Loop>() != nullptr ||
                          node.as<While>() != nullptr || node.as<Break>() != nullptr;
    return ++nodes > tuning::kLargestProducer || !is_plain || is_scheduled(node);
  });
}

class ReadReplacer {
 public:
  ReadReplacer(const Container& array, std::span<const Producer> producers, PassContext& context)
      : array_(array), producers_(producers), context_(context) {}

  Body rewrite(const Body& body, const Facts& facts) {
    const std::size_t known = computed_.size();
    Body result{.locals = body.locals};
    for (const NodePtr& original : body.nodes) {
      const NodePtr node = map_exprs(
          original, [&](const Expr& expr, Use) { return replace(expr, true, original->origin, facts, result); });
      // Data may change the element that a gather names.
      std::erase_if(computed_, [](const auto& entry) { return is_gather(entry.first); });
      result.nodes.push_back(
          map_bodies(node, [&](const Body& inner) { return rewrite(inner, facts_inside(facts, *node, inner)); }));
    }
    computed_.resize(known);
    return result;
  }

 private:
  Expr replace(const Expr& expr, bool is_sure, const Origin& origin, const Facts& facts, Body& prelude) {
    if (expr.is(Op::Load) && expr.name() == array_.name) return value_of(expr, is_sure, origin, facts, prelude);
    if (!expr.has_load()) return expr;
    return map_operands(expr, [&](const Expr& operand) {
      return replace(operand, is_sure && (!is_lazy(expr.op()) || &operand == expr.operands().data()), origin, facts,
                     prelude);
    });
  }

  Expr value_of(const Expr& element, bool is_sure, const Origin& origin, Facts facts, Body& prelude) {
    const auto known = std::ranges::find(computed_, element, &std::pair<Expr, Expr>::first);
    if (known != computed_.end()) return known->second;
    // A read that surely happens is in bounds. One in the arm of a selection may not be.
    for (std::size_t dim = 0; is_sure && dim < array_.rank(); ++dim) {
      facts.push_back(in_extent(element, dim));
    }
    const Expr scalar =
        Expr::load(prelude.locals.emplace_back(make_transient(context_.names().fresh(array_.name), array_.type)));
    prelude.nodes.push_back(make_node(origin, Tasklet{scalar, converted(array_.type, Expr::integer(0))}));
    for (const Producer& producer : producers_) {
      auto [condition, indices] = producer.solve(element);
      condition = simplify_condition(context_.solver(), facts, condition);
      if (condition.is_false()) continue;
      const Body stores_scalar = rewrite_memlets(
          producer.slice(), [&](const Expr& memlet) { return memlet.name() == array_.name ? scalar : memlet; });
      Body copy = substitute(with_fresh_names(stores_scalar, context_.names()), indices);
      if (!condition.is_true()) {
        prelude.nodes.push_back(make_node(origin, Branch{condition, std::move(copy), {}}));
        continue;
      }
      if (&producer == producers_.data() && is_set_first(copy, scalar)) prelude.nodes.pop_back();
      append(prelude, copy);
    }
    computed_.emplace_back(element, scalar);
    return scalar;
  }

  static bool is_set_first(const Body& body, const Expr& scalar) {
    const Effects effects(body);
    const Site& first = *effects.find(scalar.name())->sites().front();
    return first.use == Use::Write && first.scope == nullptr;
  }

  const Container& array_;
  std::span<const Producer> producers_;
  PassContext& context_;
  std::vector<std::pair<Expr, Expr>> computed_;  // Elements, and the scalars in scope that hold them.
};

}  // namespace

std::variant<Producer, Reason> Producer::of(const NodePtr& node, const Container& array, PassContext& context) {
  if (context.effects(node).has_call()) return Reason::SideEffects;
  if (!is_plain_code(*node)) return Reason::Unprofitable;
  const Nest nest = nest_of_any_maps(node, context);
  Producer producer;
  producer.slice_ = keep_observed(nest.without(nest.loops()),
                                  [&](const Container& container) { return container.name == array.name; });
  producer.effects_ = std::make_shared<const Effects>(
      nest.loops().empty() ? producer.slice_
                           : Body{.nodes = {wrap_in_loops(node->origin, nest.loops(), producer.slice_)}});
  for (const StorageEffects& storage : producer.effects_->storages()) {
    if (storage.storage != array.name && context.effects(node).changes(*storage.container))
      return Reason::InputOverwritten;
  }

  const std::vector<const Site*> sites = producer.effects_->find(array)->sites();
  const Site& model = *sites.front();
  if (std::ranges::any_of(sites, [&](const Site* site) {
        return site->memlet != model.memlet || loops_of(*site).size() < nest.loops().size();
      }))
    return Reason::NotInvertible;
  // The summary's loops are copies of the nest's, outermost in each site.
  std::vector<const Loop*> unsolved = loops_of(model);
  unsolved.resize(nest.loops().size());
  for (const Expr& subscript : model.memlet.operands()) {
    if (!is_bound_like(subscript)) return Reason::DataDependent;
    std::vector<const Loop*> involved = loops_of(model);
    std::erase_if(involved, [&](const Loop* loop) { return !mentions(subscript, loop->index); });
    if (involved.empty()) {
      producer.dimensions_.push_back({nullptr, 0, subscript});
      continue;
    }
    const auto line = involved.size() == 1 && std::erase(unsolved, involved[0]) == 1
                          ? slope_in(subscript, involved[0]->index)
                          : std::nullopt;
    const auto slope = line ? line->slope.as_int() : std::nullopt;
    if (!line || !slope) return Reason::NotInvertible;
    producer.dimensions_.push_back({involved[0], *slope, line->rest});
  }
  if (!unsolved.empty()) return Reason::NotInvertible;
  return producer;
}

std::pair<Expr, Substitution> Producer::solve(const Expr& element) const {
  Expr condition = Expr::boolean(true);
  Substitution indices;
  for (std::size_t dim = 0; dim < dimensions_.size(); ++dim) {
    const auto& [loop, slope, rest] = dimensions_[dim];
    if (loop == nullptr) {
      condition = both(condition, equal(element.operand(dim), rest));
      continue;
    }
    const Expr multiple = (element.operand(dim) - rest) * (slope < 0 ? -1 : 1);
    indices[loop->index] = floor_div(multiple, std::abs(slope));
    condition = both(condition, equal(floor_mod(multiple, std::abs(slope)), Expr::integer(0)));
  }
  for (const Dimension& dimension : dimensions_) {
    if (dimension.loop == nullptr) continue;
    const Loop range = map_over(dimension.loop->index, substitute(dimension.loop->begin, indices),
                                substitute(dimension.loop->end, indices), dimension.loop->step);
    condition = both(condition, in_range(range, indices.at(range.index)));
  }
  return {condition, std::move(indices)};
}

bool is_gather(const Expr& memlet) { return !std::ranges::all_of(memlet.operands(), is_bound_like); }

std::optional<Reason> unfit_reader(const Node& node, const StorageEffects& use) {
  for (const Site& read : use.reads) {
    if (is_region(read.use) || read.node->as<While>() != nullptr || any_node(node, is_scheduled))
      return Reason::StillLive;
    // The copies would stand inside the tree's maps, on which its target must not depend.
    const auto* tasklet = read.node->as<Tasklet>();
    if (tasklet != nullptr && tasklet->tree_depth > 0 && mentions(tasklet->target, read.memlet.name()))
      return Reason::ReductionOrder;
    // The copy stands before the statement, and must not load a subscript that the statement would not.
    const auto is_computed = [&](const Expr& subscript) { return mentions(subscript, read.memlet.name()); };
    bool is_sure = false;
    for_each_expr(*read.node, [&](const Expr& expr, Use) { is_sure = is_sure || always_evaluates(expr, read.memlet); });
    if (is_gather(read.memlet) && (!is_sure || std::ranges::any_of(read.memlet.operands(), is_computed)))
      return Reason::DataDependent;
  }
  return std::nullopt;
}

Body with_computed_reads(const NodePtr& node, const Container& array, std::span<const Producer> producers,
                         const Facts& facts, PassContext& context) {
  return ReadReplacer(array, producers, context).rewrite({.nodes = {node}}, facts);
}

}  // namespace sdfuse::core
