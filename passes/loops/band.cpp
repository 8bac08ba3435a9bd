#include "passes/loops/band.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "analysis/effects.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/nest.h"
#include "passes/loops/strips.h"

namespace sdfuse::core {

Band Band::of(const NodePtr& map, const std::function<bool(const Loop&)>& admits) {
  std::optional<Effects> effects;
  const auto joins = [&](const Node& layer) {
    return &layer == map.get() || (is_map(layer) && layer.as<Loop>()->mapping.level == map->as<Loop>()->mapping.level &&
                                   (!admits || admits(*layer.as<Loop>())));
  };
  const Nest nest(map, joins,
                  [&](const Expr& bound) { return (effects ? *effects : effects.emplace(map)).changes(bound); });
  Band band{map->origin};
  for (const Loop* loop : nest.loops()) band.body = std::exchange(band.loops.emplace_back(*loop).body, {});
  return band;
}

Body Band::nest(std::size_t first) const {
  return first == loops.size() ? body : around(origin, loops[first], nest(first + 1));
}

void Band::move(std::size_t from, std::size_t to) {
  const auto at = [&](std::size_t position) { return loops.begin() + static_cast<std::ptrdiff_t>(position); };
  from > to ? std::rotate(at(to), at(from), at(from + 1)) : std::rotate(at(from), at(from + 1), at(to + 1));
}

void Band::make_unit_step(std::size_t position) {
  loops[position].body = std::move(body);
  loops[position] = with_unit_step(loops[position]);
  body = std::exchange(loops[position].body, {});
}

void Band::cut_at(std::size_t depth) {
  body = nest(depth);
  loops.resize(depth);
}

bool Band::sink_prologue() {
  if (body.nodes.empty() || !is_map(*body.nodes.back()) || !std::ranges::all_of(body.locals, &Container::is_scalar)) {
    return false;
  }
  const NodePtr last = body.nodes.back();
  Body prologue{body.locals, {body.nodes.begin(), body.nodes.end() - 1}};
  const auto is_statement = [](const NodePtr& node) { return node->as<Tasklet>() != nullptr; };
  if (!std::ranges::all_of(prologue.nodes, is_statement)) return false;
  const Effects inner(last);
  const Loop& loop = *last->as<Loop>();
  const auto is_needed_outside = [&](const ContainerPtr& local) {
    return inner.changes(*local) || mentions(loop.begin, local->name) || mentions(loop.end, local->name);
  };
  if (!Effects::of_scope(prologue).written().empty() || feeds(inner, Effects(prologue)) ||
      std::ranges::any_of(body.locals, is_needed_outside)) {
    return false;
  }
  append(prologue, loop.body);
  body = around(last->origin, loop, std::move(prologue));
  return true;
}

Band with_fresh_names(const Band& band, NameSupply& names) {
  Band fresh{band.origin, {}, with_fresh_names(band.nest(), names)};
  while (fresh.loops.size() < band.loops.size()) {
    fresh.loops.push_back(*fresh.body.nodes.front()->as<Loop>());
    fresh.body = std::exchange(fresh.loops.back().body, {});
  }
  return fresh;
}

Expr position_in(const Loop& loop) {
  const Expr distance = index_of(loop) - loop.begin;
  return floor_div(loop.step > 0 ? distance : -distance, std::abs(loop.step));
}

Expr point_count(const std::vector<Loop>& loops) {
  Expr count = Expr::integer(1);
  for (const Loop& loop : loops) count = count * maximum(trip_count(loop), Expr::integer(0));
  return count;
}

std::vector<Expr> indices_at(const std::vector<Loop>& loops, const Expr& position) {
  std::vector<Expr> indices(loops.size());
  Expr rest = position;
  for (std::size_t d = loops.size(); d-- > 0;) {
    const Expr trips = trip_count(loops[d]);
    indices[d] = loops[d].begin + (d == 0 ? rest : fold(Op::Mod, {rest, trips})) * loops[d].step;
    rest = fold(Op::FloorDiv, {rest, trips});
  }
  return indices;
}

Band flattened(const Band& band, NameSupply& names) {
  if (band.loops.size() == 1) return band;
  Band flat{band.origin, {map_over(names.fresh("point"), point_count(band.loops))}, band.body};
  const std::vector<Expr> indices = indices_at(band.loops, index_of(flat.loops[0]));
  for (std::size_t d = indices.size(); d-- > 0;) {
    flat.body = with_index_at(band.origin, band.loops[d].index, indices[d], std::move(flat.body));
  }
  return flat;
}

Body dealt(const Band& band, const Expr& worker, const Expr& workers, NameSupply& names) {
  const Band flat = flattened(band, names);
  const Loop& loop = flat.loops[0];
  const Loop turns = ordered(map_over(names.fresh("turn"), ceil_ratio(trip_count(loop) - worker, workers)));
  const Expr index = loop.begin + (worker + index_of(turns) * workers) * loop.step;
  return around(band.origin, turns, with_index_at(band.origin, loop.index, index, flat.body));
}

}  // namespace sdfuse::core
