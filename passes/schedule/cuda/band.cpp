#include "passes/schedule/cuda/band.h"

#include <algorithm>
#include <utility>

#include "graph/linear.h"

namespace sdfuse::core::cuda {
namespace {

constexpr std::size_t kMostSunkStatements = 8;

Loop ascending_header(const Loop& loop) {
  Loop header = loop.step > 0
                    ? range(loop.index, loop.begin, loop.end, loop.step)
                    : range(loop.index, loop.begin + (trip_count(loop) - 1) * loop.step, loop.begin + 1, -loop.step);
  header.mapping = loop.mapping;
  return header;
}

// Such a bound can be evaluated anywhere, even where the outer loops are empty.
bool is_invariant(const Expr& bound, const std::vector<Loop>& outer) {
  return !any_part(bound, [&](const Expr& part) {
    if (part.is(Op::Load)) return part.container()->space != Space::Host || !part.container()->is_scalar();
    return part.is(Op::Variable) && std::ranges::count(outer, part.name(), &Loop::index) > 0;
  });
}

// Whether each iteration of the body's last node may repeat the statements before it, on scalars of its own.
bool can_sink_prologue(const Body& body) {
  if (body.nodes.size() > kMostSunkStatements + 1) return false;
  if (!std::ranges::all_of(body.locals, &Container::is_scalar)) return false;
  Body prologue{.nodes = {body.nodes.begin(), body.nodes.end() - 1}};
  if (!std::ranges::all_of(prologue.nodes, [](const NodePtr& node) { return node->as<Tasklet>() != nullptr; })) {
    return false;
  }
  const Footprint inner = footprint_of(body.nodes.back());
  const Footprint before = footprint_of(prologue);
  const auto is_written_inside = [&](const ContainerPtr& local) { return inner.writes.contains(local->name); };
  prologue.locals = body.locals;
  return footprint_of(prologue).writes.empty() && !feeds(inner, before) &&
         std::ranges::none_of(body.locals, is_written_inside);
}

bool extend(Band& band) {
  if (band.body.nodes.empty()) return false;
  const NodePtr last = band.body.nodes.back();
  const auto* inner = last->as<Loop>();
  if (inner == nullptr || !inner->is_map() || inner->mapping.level != band.loops[0].mapping.level ||
      !is_invariant(inner->begin, band.loops) || !is_invariant(inner->end, band.loops) ||
      !can_sink_prologue(band.body)) {
    return false;
  }
  band.loops.push_back(ascending_header(*inner));
  band.body.nodes.pop_back();
  append(band.body, inner->body);
  return true;
}

double contiguity_of(const Expr& memlet, Use use, const Loop& loop) {
  constexpr std::int64_t kSameSector = 4;
  constexpr double kStoreWeight = 3;  // A scattered store costs a load as well, and no cache hides it.
  const double weight = use == Use::Write ? kStoreWeight : 1;
  const auto stride = stride_along(memlet, loop);
  if (!stride) return mentions(memlet.operands().back(), loop.index) ? weight / 16 : 0;
  const std::int64_t distance = std::abs(*stride);
  return distance == 0 || distance > kSameSector ? 0 : weight / static_cast<double>(distance);
}

double contiguity_within(const Context& context, const Loop& loop, const Body& body, std::set<std::string>& locals) {
  for (const ContainerPtr& local : body.locals) locals.insert(local->name);
  double sum = 0;
  for (const NodePtr& node : body.nodes) {
    for_each_memlet(*node, [&](const Expr& memlet, Use use) {
      if (!memlet.operands().empty() && !locals.contains(memlet.name())) sum += contiguity_of(memlet, use, loop);
    });
    const double repeats = node->as<Loop>() != nullptr ? context.trips(*node->as<Loop>()) : 1;
    for (const Body* inner : bodies_of(*node)) sum += repeats * contiguity_within(context, loop, *inner, locals);
  }
  return sum;
}

}  // namespace

Band band_of(const NodePtr& map) {
  const Loop& outer = *map->as<Loop>();
  Band band{map->origin, {ascending_header(outer)}, outer.body};
  while (extend(band)) {
  }
  return band;
}

Band as_band(const Origin& origin, Body nest, std::size_t depth) {
  Band band{origin, {}, std::move(nest)};
  while (band.loops.size() < depth) {
    band.loops.push_back(*band.body.nodes.at(0)->as<Loop>());
    band.body = std::exchange(band.loops.back().body, {});
  }
  return band;
}

Body nest_of(const Band& band) {
  Body body = band.body;
  for (std::size_t d = band.loops.size(); d-- > 0;) body = around(band.origin, band.loops[d], std::move(body));
  return body;
}

Loop range(const std::string& index, const Expr& begin, const Expr& end, std::int64_t step) {
  return {.index = index, .begin = begin, .end = end, .step = step};
}

Loop range(const std::string& index, const Expr& count) { return range(index, Expr::integer(0), count); }

Body around(const Origin& origin, Loop loop, Body body) {
  loop.body = std::move(body);
  return {.nodes = {make_node(origin, std::move(loop))}};
}

Body bound(const Origin& origin, const std::string& index, const Expr& value, Body body) {
  return around(origin, {.kind = LoopKind::For, .index = index, .begin = value, .end = value + 1}, std::move(body));
}

NodePtr assignment(const Origin& origin, const Expr& target, const Expr& value) {
  return make_node(origin, Tasklet{target, value});
}

Expr index_of(const Loop& loop) { return Expr::variable(loop.index); }

Expr position_in(const Loop& loop) { return floor_div(index_of(loop) - loop.begin, loop.step); }

Expr point_count(const std::vector<Loop>& loops) {
  Expr count = Expr::integer(1);
  for (const Loop& loop : loops) count = count * maximum(trip_count(loop), Expr::integer(0));
  return count;
}

double estimated_points(const Context& context, const std::vector<Loop>& loops) {
  double points = 1;
  for (const Loop& loop : loops) points *= context.trips(loop);
  return points;
}

Expr ceil_ratio(const Expr& a, const Expr& b) {
  const std::int64_t divisor = b.as_int().value_or(0);
  return divisor > 0 ? ceil_div(a, divisor) : fold(Op::FloorDiv, {a + b - 1, b});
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

Band flattened(Context& context, const Band& band) {
  if (band.loops.size() == 1) return band;
  Band flat{band.origin, {range(context.fresh("point"), point_count(band.loops))}, band.body};
  const std::vector<Expr> indices = indices_at(band.loops, index_of(flat.loops[0]));
  for (std::size_t d = indices.size(); d-- > 0;) {
    flat.body = bound(band.origin, band.loops[d].index, indices[d], std::move(flat.body));
  }
  return flat;
}

Body dealt(Context& context, const Band& band, const Expr& worker, const Expr& workers) {
  const Band flat = flattened(context, band);
  const Loop& loop = flat.loops[0];
  Loop turns = range(context.fresh("turn"), ceil_ratio(trip_count(loop) - worker, workers));
  turns.kind = LoopKind::For;
  const Expr index = loop.begin + (worker + index_of(turns) * workers) * loop.step;
  return around(band.origin, turns, bound(band.origin, loop.index, index, flat.body));
}

Loop strip_mine(Context& context, Loop& loop, std::int64_t size, const std::string& suffix) {
  Loop pieces = range(context.fresh(stem_of(loop.index) + suffix), loop.begin, loop.end, loop.step * size);
  loop.begin = index_of(pieces);
  loop.end = minimum(loop.begin + pieces.step, loop.end);
  return pieces;
}

std::optional<std::int64_t> stride_along(const Expr& memlet, const Loop& loop) {
  if (!mentions(memlet, loop.index)) return 0;
  const std::vector<Expr> strides = strides_of(*memlet.container());
  Expr stride = Expr::integer(0);
  for (std::size_t d = 0; d < strides.size(); ++d) {
    const auto slope = slope_in(memlet.operand(d), loop.index);
    if (!slope) return std::nullopt;
    stride = stride + slope->slope * strides[d];
  }
  return (stride * loop.step).as_int();
}

double contiguity(const Context& context, const Loop& loop, const Body& body) {
  std::set<std::string> locals;
  return contiguity_within(context, loop, body, locals);
}

void order_for_coalescing(const Context& context, Band& band) {
  if (band.loops.size() < 2) return;
  auto best = band.loops.begin();
  double best_score = 0;
  for (auto loop = band.loops.begin(); loop != band.loops.end(); ++loop) {
    if (const double score = contiguity(context, *loop, band.body); score >= best_score) {
      best = loop;
      best_score = score;
    }
  }
  std::rotate(best, best + 1, band.loops.end());
}

Body serialized(const Body& body, const std::set<std::string>& atomic) {
  Body result{.locals = body.locals};
  for (const NodePtr& original : body.nodes) {
    NodePtr node = map_bodies(original, [&](const Body& inner) { return serialized(inner, atomic); });
    if (const auto* pack = node->as<Pack>()) {
      append(result, pack->members);
      continue;
    }
    if (const auto* loop = node->as<Loop>(); loop != nullptr && loop->is_map()) {
      node = make_node(node->origin, Loop{LoopKind::For, loop->index, loop->begin, loop->end, loop->step, loop->body});
    } else if (const auto* t = node->as<Tasklet>(); t != nullptr && t->resolve && !atomic.contains(t->target.name())) {
      node = assignment(node->origin, t->target, Expr::make(*t->resolve, {t->target, t->value}));
    }
    result.nodes.push_back(std::move(node));
  }
  return result;
}

}  // namespace sdfuse::core::cuda
