#include "passes/loops/accumulate.h"

#include <algorithm>

#include "analysis/updates.h"
#include "graph/algebra.h"
#include "graph/make.h"
#include "graph/traverse.h"
#include "passes/loops/band.h"
#include "passes/tuning.h"

namespace sdfuse::core {

Body redirected(const Body& body, const std::vector<Reduction>& reductions,
                const std::function<Expr(std::size_t, const Expr&)>& target) {
  return rewrite_tasklets(body, [&](const NodePtr& node, Tasklet tasklet) -> std::vector<NodePtr> {
    const auto own = std::ranges::find_if(
        reductions, [&](const Reduction& reduction) { return std::ranges::count(reduction.tasklets, node.get()) > 0; });
    if (own == reductions.end()) return {node};
    tasklet.target = target(own - reductions.begin(), tasklet.target);
    return {make_node(node->origin, std::move(tasklet))};
  });
}

Expr has_effect(Op op, const Expr& value) {
  if (op == Op::FMin || op == Op::FMax) return Expr::make(Op::Eq, {value, value});
  const Type type = value.type();
  if (op != Op::Add || !is_float(type)) return Expr::make(Op::Ne, {value, identity(op, type)});
  const Expr zero = Expr::real(0, type);
  const Expr sign = Expr::make(Op::CopySign, {Expr::real(1, type), value});
  return either(Expr::make(Op::Ne, {value, zero}), greater(sign, zero));
}

Body fold_into_target(const Origin& origin, const Tasklet& update, const Expr& was_updated) {
  const Container& container = *update.target.container();
  Body fold = body_of({make_node(origin, update)});
  if (container.is_scalar() && !container.is_argument()) return fold;
  return guarded(origin, was_updated ? was_updated : has_effect(update.resolve.value_or(Op::Add), update.value), fold);
}

Body declare(const Origin& origin, const std::vector<Accumulator>& accumulators) {
  Body body;
  for (const auto& [reduction, scalar, tree_depth] : accumulators) {
    body.locals.push_back(scalar.container());
    body.nodes.push_back(assignment(origin, scalar, identity(reduction.op, scalar.type())));
  }
  return body;
}

Partials::Partials(Reduction reduction, Layout layout, std::string name)
    : reduction_(std::move(reduction)), layout_(std::move(layout)) {
  std::vector<Expr> trips(layout_.owners.size());
  std::ranges::transform(layout_.owners, trips.begin(), trip_count);
  array_ = make_container({.name = std::move(name),
                           .type = reduction_.container->type,
                           .shape = arranged(std::move(trips), reduction_.container->shape, layout_.chunks),
                           .space = layout_.space});
}

std::vector<Expr> Partials::arranged(std::vector<Expr> outer, const std::vector<Expr>& whole, const Expr& chunk) const {
  for (std::size_t d = 0; d < whole.size(); ++d) {
    if (!reduction_.fixed[d]) outer.push_back(whole[d]);
  }
  outer.insert(layout_.chunk_is_last ? outer.end() : outer.begin(), chunk);
  return outer;
}

Expr Partials::at(const Expr& element, const Expr& chunk) const {
  std::vector<Expr> positions(layout_.owners.size());
  std::ranges::transform(layout_.owners, positions.begin(), position_in);
  return Expr::load(array_, arranged(std::move(positions), element.operands(), chunk));
}

Band Partials::for_each_element(const Origin& origin, NameSupply& names,
                                const std::function<Body(const Expr&)>& visit) const {
  Band band{origin};
  std::vector<Expr> subscripts = reduction_.fixed;
  for (std::size_t d = 0; d < subscripts.size(); ++d) {
    if (subscripts[d]) continue;
    subscripts[d] = index_of(band.loops.emplace_back(map_over(names.fresh("element"), reduction_.container->shape[d])));
  }
  band.body = visit(Expr::load(reduction_.container, std::move(subscripts)));
  return band;
}

Body Partials::cleared(const Origin& origin, const Expr& chunk, NameSupply& names) const {
  const auto clear = [&](const Expr& element) {
    return body_of({assignment(origin, at(element, chunk), identity(reduction_.op, element.type()))});
  };
  return for_each_element(origin, names, clear).nest();
}

Expr updated_elements(const Reduction& reduction) {
  Expr count = Expr::integer(1);
  for (std::size_t d = 0; d < reduction.fixed.size(); ++d) {
    if (!reduction.fixed[d]) count = count * reduction.container->shape[d];
  }
  return count;
}

Body fold_by_halves(const Origin& origin, const std::function<Expr(const Expr&)>& row, std::int64_t count, Op op,
                    NameSupply& names) {
  Body body;
  for (std::int64_t half = count / 2; half >= tuning::kFoldedAtOnce; half /= 2) {
    const Expr lane = Expr::variable(names.fresh("lane"));
    body.nodes.push_back(make_map(origin, lane.name(), Expr::integer(0), Expr::integer(half),
                                  body_of({assignment(origin, row(lane), fold(op, {row(lane), row(lane + half)}))}),
                                  Mapping::Level::Block));
  }
  std::vector<Expr> rest;
  rest.reserve(tuning::kFoldedAtOnce);
  for (std::int64_t i = 0; i < std::min(count, tuning::kFoldedAtOnce); ++i) rest.push_back(row(Expr::integer(i)));
  for (std::size_t half = rest.size() / 2; half > 0; half /= 2) {
    for (std::size_t i = 0; i < half; ++i) rest[i] = fold(op, {rest[i], rest[i + half]});
  }
  body.nodes.push_back(assignment(origin, row(Expr::integer(0)), rest.front()));
  return body;
}

}  // namespace sdfuse::core
