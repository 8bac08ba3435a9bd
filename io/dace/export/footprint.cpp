#include "io/dace/export/footprint.h"

#include <algorithm>
#include <ranges>

#include "analysis/bounds/signs.h"
#include "analysis/bounds/subset.h"
#include "graph/linear.h"
#include "graph/traverse.h"

namespace sdfuse::core::dace {
namespace {

bool is_data(const Expr& subscript) { return subscript.is(Op::Load); }

/// Whether each iteration has a dimension's one element to itself, and they leave no gaps.
bool walks(const Span& span, const Loop& loop) {
  return loop.step == 1 && span.first == span.last && !mentions(span.first - Expr::variable(loop.index), loop.index);
}

}  // namespace

std::vector<Expr> open_subscripts(const Expr& load) {
  const std::vector<Expr>& subscripts = load.operands();
  const auto count = std::ranges::count_if(subscripts, is_data);
  if (count == 1) return {*std::ranges::find_if(subscripts, is_data)};
  return count == 0 ? std::vector<Expr>{} : subscripts;
}

Footprint Footprint::of_element(const Expr& load) {
  // DaCe miscounts several subscripts into a subset that fixes a dimension.
  const std::size_t open = open_subscripts(load).size();
  Footprint result{load.container(), {}, Expr::integer(1), open > 0};
  for (std::size_t d = 0; d < load.operands().size(); ++d) {
    const Expr& subscript = load.operand(d);
    result.box.push_back(open > 1 || is_data(subscript) ? whole_extent(load.container()->shape[d])
                                                        : Span{subscript, subscript});
  }
  return result;
}

Footprint Footprint::of_matrix(const MatrixView& view, const Expr& rows, const Expr& columns) {
  Footprint result = of_element(view.origin);
  result.box[view.row_dim].last = result.box[view.row_dim].first + rows - 1;
  result.box[view.column_dim].last = result.box[view.column_dim].first + columns - 1;
  result.volume = rows * columns;
  return result;
}

void Footprint::include(const Footprint& other) {
  widen(box, other.box, *container);
  volume = volume && other.volume ? volume + other.volume : Expr{};
  dynamic |= other.dynamic;
}

Footprint Footprint::over(const std::vector<const Loop*>& maps, const Signs& signs) const {
  Footprint result = *this;
  for (const Loop* map : maps | std::views::reverse) {
    int moving = 0;
    for (std::size_t d = 0; d < box.size(); ++d) {
      Span& span = result.box[d];
      const bool moves = mentions(span.first, map->index) || mentions(span.last, map->index);
      // A write must not seem to cover elements that keep their values.
      result.dynamic |= moves && (++moving > 1 || !walks(span, *map));
      const Span all = whole_extent(container->shape[d]);
      const auto limit = [&](bool is_last, const Expr& utmost) {
        Expr value = end_over(*map, span, is_last, container->shape[d], &signs);
        if (value && is_symbolic(value, signs)) return value;
        result.dynamic = true;
        return utmost;
      };
      span = {limit(false, all.first), limit(true, all.last)};
    }
    const Expr total =
        result.volume && !mentions(result.volume, map->index) ? result.volume * trip_count(*map) : Expr{};
    result.volume = total && is_symbolic(total, signs) && total.as_int().value_or(0) >= 0 ? total : Expr{};
  }
  result.dynamic |= !result.volume;
  return result;
}

bool Footprint::is_out_of_bounds() const {
  for (std::size_t d = 0; d < box.size(); ++d) {
    if (box[d].first.as_int().value_or(0) < 0 || constant_difference(box[d].last, container->shape[d]) >= 0)
      return true;
  }
  return false;
}

Usages usages_in(const Effects& effects) {
  Usages usages;
  for (const StorageEffects& storage : effects.storages()) {
    for (const Site* site : storage.sites()) {
      const Expr& load = site->memlet;
      const std::vector<const Loop*> loops = loops_of(*site);
      Usage& usage =
          usages.try_emplace(load.name(), Usage{.container = load.container(), .common_subscripts = load.operands()})
              .first->second;
      for (std::size_t d = 0; d < load.operands().size(); ++d) {
        Expr& common = usage.common_subscripts[d];
        const auto moves = [&](const Loop* loop) { return mentions(common, loop->index); };
        if (is_region(site->use) || common != load.operand(d) || common.has_load() || std::ranges::any_of(loops, moves))
          common = {};
      }
      if (!writes(site->use)) {
        usage.is_read = true;
        continue;
      }
      const std::optional<Op> resolve = site->use == Use::Update ? site->node->as<Tasklet>()->resolve : std::nullopt;
      const bool is_mixed = usage.is_written && usage.resolve != resolve;
      usage.is_read |= is_mixed;
      usage.resolve = is_mixed ? std::nullopt : resolve;
      usage.is_written = true;
    }
  }
  return usages;
}

std::set<std::string> free_variables(const Body& body, const std::vector<ContainerPtr>& arguments) {
  std::set<std::string> variables;
  const auto collect = [&](const Expr& expr) {
    for_each_part(expr, [&](const Expr& part) {
      if (part.is(Op::Variable)) variables.insert(part.name());
    });
  };
  const auto collect_layout = [&](const ContainerPtr& container) {
    std::ranges::for_each(container->shape, collect);
    std::ranges::for_each(exported_strides(*container), collect);
  };
  std::ranges::for_each(arguments, collect_layout);
  for_each_local(body, collect_layout);
  for_each_node(body, [&](const Node& node) { for_each_expr(node, [&](const Expr& expr, Use) { collect(expr); }); });
  for_each_node(body, [&](const Node& node) {
    if (const auto* loop = node.as<Loop>()) variables.erase(loop->index);
  });
  return variables;
}

Slice::Slice(const Usage& usage, const Signs& signs) : footprint_{.container = usage.container, .dynamic = true} {
  const Container& whole = *usage.container;
  const std::vector<Expr> strides = exported_strides(whole);
  Container part{.name = whole.name,
                 .type = whole.type,
                 .role = Role::InOut,
                 .may_alias = whole.may_alias,
                 .location = whole.location};
  for (std::size_t d = 0; d < whole.rank(); ++d) {
    const Expr& common = usage.common_subscripts[d];
    if (common && is_symbolic(common, signs)) {
      footprint_.box.push_back({common, common});
    } else {
      footprint_.box.push_back(whole_extent(whole.shape[d]));
      free_dimensions_.push_back(d);
      part.shape.push_back(whole.shape[d]);
      part.strides.push_back(strides[d]);
    }
  }
  container_ = make_container(std::move(part));
}

Expr Slice::element(const Expr& load) const {
  std::vector<Expr> subscripts;
  subscripts.reserve(free_dimensions_.size());
  for (const std::size_t d : free_dimensions_) subscripts.push_back(load.operand(d));
  return Expr::load(container_, std::move(subscripts));
}

std::vector<Expr> exported_strides(const Container& container) {
  return container.is_argument() ? strides_of(container) : strides_of({.shape = container.shape});
}

}  // namespace sdfuse::core::dace
