#include "io/fortran/columns.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "analysis/bounds/symbolic.h"
#include "analysis/dependence.h"
#include "graph/linear.h"
#include "graph/make.h"
#include "graph/names.h"

namespace sdfuse::core::fortran {
namespace {

bool compares(const Expr& condition, const std::string& index) {
  if (condition.is(Op::Load)) return false;
  return (condition.is(Op::Variable) && condition.name() == index) ||
         std::ranges::any_of(condition.operands(), [&](const Expr& part) { return compares(part, index); });
}

class ColumnCutter {
 public:
  explicit ColumnCutter(const Program& program) : program_(program), names_(program) {}

  Program run() && {
    find_columns();
    const Body cut = cut_nests(program_.body);
    if (remainders_.empty()) return std::move(program_);
    find_needed(cut);
    program_.body = without_needless(cut);
    return std::move(program_);
  }

 private:
  /// The subscripts that loops give to all dimensions with one extent, apart from loops over the whole.
  struct Columns {
    Expr extent;
    Interval range;
    bool is_only_range = true;
    bool is_surely_inside = false;
  };

  struct Remainder {
    NodePtr node;
    bool is_needed = false;
  };

  static Effects arrays_in(const Body& body) {
    return Effects::with_locals(body, [](const Container& each) { return each.is_scalar(); });
  }

  bool is_given(const Expr& expr) const {
    return !any_part(expr, [&](const Expr& part) {
      return part.is(Op::Load) || (part.is(Op::Variable) && std::ranges::count(program_.symbols, part.name()) == 0);
    });
  }

  /// The values of a subscript that is the loop's index plus symbols.
  std::optional<Interval> swept_by(const Loop& loop, const Expr& subscript) const {
    const Expr offset = subscript - Expr::variable(loop.index);
    if (loop.step != 1 || !is_given(offset) || !is_given(loop.begin) || !is_given(loop.end)) return std::nullopt;
    return moved(interval_of(loop), 1, offset);
  }

  std::pair<const Loop*, Interval> sweep_of(const Site& site, std::size_t d) const {
    for (const Loop* loop : loops_of(site)) {
      if (!mentions(site.memlet.operand(d), loop->index)) continue;
      if (const auto range = swept_by(*loop, site.memlet.operand(d))) return {loop, *range};
    }
    return {};
  }

  void find_columns() {
    const Effects effects = arrays_in(program_.body);
    for (const StorageEffects& storage : effects.storages()) {
      if (storage.container->is_scalar()) continue;
      const std::size_t d = storage.container->rank() - 1;
      const Expr& extent = storage.container->shape[d];
      for (const Site* site : storage.sites()) {
        const auto [loop, range] = sweep_of(*site, d);
        if (loop == nullptr || constant_difference(range.high - range.low, extent)) continue;
        auto found = std::ranges::find(columns_, extent, &Columns::extent);
        if (found == columns_.end()) found = columns_.insert(found, {extent, range});
        found->is_only_range = found->is_only_range && found->range == range;
        const auto tests_index = [&index = loop->index](const core::Scope* scope) {
          return scope->node->as<Branch>() != nullptr && compares(scope->node->as<Branch>()->condition, index);
        };
        found->is_surely_inside = found->is_surely_inside || std::ranges::none_of(scopes_of(*site), tests_index);
      }
    }
    std::erase_if(columns_, [&](const Columns& each) {
      return !each.is_only_range || !each.is_surely_inside || !is_given(each.extent) ||
             (each.range.high - each.range.low).as_int();
    });
  }

  /// The index values with which the loop runs over the columns, if it runs over a whole dimension that has them.
  std::optional<Interval> columns_in(const Loop& loop, const Effects& nest) const {
    std::optional<Interval> found;
    for (const StorageEffects& storage : nest.storages()) {
      const auto changes = [&](const Container& container) { return nest.changes(container); };
      if (!storage.writes.empty() && !is_partitioned_by(storage, loop.index, changes)) return std::nullopt;
      if (found || storage.container->is_scalar()) continue;
      const auto columns = std::ranges::find(columns_, storage.container->shape.back(), &Columns::extent);
      const auto range = swept_by(loop, storage.sites().front()->memlet.operands().back());
      if (columns != columns_.end() && range == Interval{Expr::integer(0), columns->extent})
        found = moved(columns->range, 1, loop.begin);
    }
    return found;
  }

  void assume(const Expr& condition) {
    if (!condition.is_true() && std::ranges::count(program_.assumptions, condition) == 0)
      program_.assumptions.push_back(condition);
  }

  static NodePtr with_range(const NodePtr& nest, const Loop& loop, const Interval& range) {
    if (nest->as<Loop>() != &loop)
      return map_bodies(nest, [&](const Body& body) { return body_of({with_range(body.nodes[0], loop, range)}); });
    Loop part = loop;
    part.begin = range.low;
    part.end = range.high;
    return make_node(nest->origin, std::move(part));
  }

  /// Nothing unless the iterations of one of its loops are independent, and cover the columns.
  std::vector<NodePtr> parts_of(const NodePtr& nest) {
    if (nest->as<Loop>() == nullptr || any_node(*nest, [](const Node& node) { return node.as<Break>() != nullptr; }))
      return {};
    std::optional<Effects> effects;
    for (const Loop* loop = nest->as<Loop>(); loop != nullptr;) {
      const bool is_whole = std::ranges::count(columns_, loop->end - loop->begin, &Columns::extent) > 0;
      if (is_whole && !effects) effects.emplace(nest);
      if (const auto middle = is_whole ? columns_in(*loop, *effects) : std::nullopt) return cut(nest, *loop, *middle);
      const bool is_perfect = loop->body.nodes.size() == 1 && loop->body.locals.empty();
      loop = is_perfect ? loop->body.nodes[0]->as<Loop>() : nullptr;
    }
    return {};
  }

  std::vector<NodePtr> cut(const NodePtr& nest, const Loop& loop, const Interval& middle) {
    std::vector<NodePtr> parts;
    for (const Interval& rest : {Interval{loop.begin, middle.low}, Interval{middle.high, loop.end}}) {
      if (rest.low == rest.high) continue;
      assume(at_most(rest.low, rest.high));
      parts.push_back(with_range(nest, loop, rest));
      remainders_.push_back({parts.back()});
    }
    assume(at_most(middle.low, middle.high));
    parts.push_back(with_range(nest, loop, middle));
    return parts;
  }

  Body cut_nests(const Body& body) {
    Body result{.locals = body.locals};
    for (const NodePtr& node : body.nodes) {
      const std::vector<NodePtr> parts = parts_of(node);
      append(result, parts);
      if (parts.empty()) result.nodes.push_back(map_bodies(node, [&](const Body& inner) { return cut_nests(inner); }));
    }
    return result;
  }

  /// Notes the arrays of which the body may read more than the columns.
  void note_reads(const Body& body) {
    const Effects effects = arrays_in(body);
    for (const StorageEffects& storage : effects.storages()) {
      if (storage.container->is_argument() || storage.container->is_scalar()) continue;
      const auto columns = std::ranges::find(columns_, storage.container->shape.back(), &Columns::extent);
      const auto strays = [&](const Site& read) {
        return columns == columns_.end() || sweep_of(read, storage.container->rank() - 1).second != columns->range;
      };
      if (std::ranges::any_of(storage.reads, strays)) read_beyond_.insert(storage.storage);
    }
  }

  /// Whether it writes to a temporary, and only beyond those columns which alone are read.
  bool is_unseen(const StorageEffects& storage) const {
    if (storage.container->is_argument() || read_beyond_.contains(storage.storage) || storage.container->is_scalar())
      return false;
    const auto columns = std::ranges::find(columns_, storage.container->shape.back(), &Columns::extent);
    return columns != columns_.end() && std::ranges::all_of(storage.writes, [&](const Site& write) {
             const Interval range = sweep_of(write, storage.container->rank() - 1).second;
             return range.high == columns->range.low || range.low == columns->range.high;
           });
  }

  void find_needed(const Body& cut) {
    note_reads(without_needless(cut));
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (Remainder& remainder : remainders_) {
        const auto is_seen = [&](const StorageEffects& each) { return !each.writes.empty() && !is_unseen(each); };
        if (remainder.is_needed || std::ranges::none_of(Effects(remainder.node).storages(), is_seen)) continue;
        has_grown = remainder.is_needed = true;
        note_reads(body_of({remainder.node}));
      }
    }
  }

  Body without_needless(const Body& body) {
    Body result{.locals = body.locals};
    for (const NodePtr& node : body.nodes) {
      const auto remainder = std::ranges::find(remainders_, node, &Remainder::node);
      if (remainder == remainders_.end())
        result.nodes.push_back(map_bodies(node, [&](const Body& inner) { return without_needless(inner); }));
      if (remainder != remainders_.end() && remainder->is_needed)
        append(result, with_fresh_names(body_of({node}), names_));
    }
    return result;
  }

  Program program_;
  NameSupply names_;
  std::vector<Columns> columns_;
  std::vector<Remainder> remainders_;
  std::set<std::string> read_beyond_;
};

}  // namespace

Program cut_at_columns(const Program& program) { return ColumnCutter(program).run(); }

}  // namespace sdfuse::core::fortran
