#include "io/lower/context.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/algebra.h"
#include "graph/limits.h"
#include "io/lower/limits.h"

namespace sdfuse::core::lower {
namespace {

/// The product of the extents, with `R**i * R * R**(K - i - 1)` as `R**K`.
Expr total_size(const std::vector<Expr>& shape) {
  std::vector<std::pair<Expr, Expr>> powers;
  for (const Expr& extent : shape) {
    for (const Expr& factor : flatten(Op::Mul, extent)) {
      const Expr base = factor.is(Op::PowInt) ? factor.operand(0) : factor;
      auto found = std::ranges::find(powers, base, &std::pair<Expr, Expr>::first);
      if (found == powers.end()) found = powers.emplace(found, base, Expr::integer(0));
      found->second = found->second + (factor.is(Op::PowInt) ? factor.operand(1) : Expr::integer(1));
    }
  }
  Expr total = Expr::integer(1);
  for (const auto& [base, exponent] : powers)
    total = total * (exponent.as_int() == 1 ? base : fold(Op::PowInt, {base, exponent}));
  return total;
}

}  // namespace

Context::Level::Level(Context& context) : depth_(context.depth_) {
  if (++depth_ > kMaxNesting) refuse("nesting deeper than " + std::to_string(kMaxNesting) + " levels");
}

Origin Context::origin(const SourceLocation& location) {
  if (++last_id_ > kMaxNodes) refuse("a program of more than " + std::to_string(kMaxNodes) + " nodes");
  return {last_id_, location};
}

bool Context::is_symbolic(const Expr& expr) const {
  return !expr.has_load() &&
         !any_part(expr, [&](const Expr& part) { return part.is(Op::Variable) && !symbols.contains(part.name()); });
}

Window Context::declare(Body& body, const std::string& name, Type type, bool is_complex, Layout layout,
                        const SourceLocation& location) {
  if (std::optional<Expr> size = size_if_overlapping(layout)) {
    return flat_window(scratch(body, name, type, {*size}, is_complex), layout.strides, layout);
  }
  // An array that changes its shape but keeps its size, as in an FFT's stages, is stored flat.
  const auto is_fixed = [&](const Expr& extent) { return is_symbolic(extent); };
  if (const Expr size = std::ranges::all_of(layout.shape, is_fixed) ? Expr() : total_size(layout.shape);
      size && is_symbolic(size)) {
    return flat_window(scratch(body, name, type, {size}, is_complex), row_major_strides(layout.shape), layout);
  }
  std::vector<std::size_t> dimensions;
  for (std::size_t d = 0; d < layout.shape.size(); ++d) {
    if (layout.shape[d].as_int() != 1 && layout.strides[d].as_int() != 0) dimensions.push_back(d);
  }
  if (dimensions.size() > 1 && layout.strides[dimensions.front()].as_int() == 1) std::ranges::reverse(dimensions);
  Container container{.name = names.fresh(name), .type = type, .location = location};
  for (const std::size_t d : dimensions) {
    container.shape.push_back(layout.shape[d]);
    if (!is_symbolic(layout.shape[d])) open_sized.insert(container.name);
  }
  if (is_complex) add_complex_dimension(container);
  body.locals.push_back(make_container(std::move(container)));
  return window_on(body.locals.back(), std::move(layout), std::move(dimensions));
}

Section Context::scratch(Body& body, const std::string& name, Type type, const std::vector<Expr>& shape,
                         bool is_complex) {
  return whole(declare(body, name, type, is_complex, dense_layout(shape), {}));
}

Section Context::scratch_like(const Section& model, Body& body, const std::string& name,
                              const std::vector<Expr>& shape) {
  return scratch(body, name, model.type(), shape, model.is_complex());
}

NodePtr Context::assign(const SourceLocation& location, const Expr& target, const Expr& value) {
  return make_node(origin(location), Tasklet{target, converted(target.type(), value)});
}

NodePtr Context::map(const SourceLocation& location, Loop loop, const std::function<Body()>& fill) {
  const Origin place = origin(location);
  const int ordered_before = ordered_writes_;
  loop.body = fill();
  if (ordered_writes_ != ordered_before) loop.kind = LoopKind::For;
  return make_node(place, std::move(loop));
}

void Context::nest(const SourceLocation& location, const std::vector<Expr>& extents, std::vector<std::size_t> order,
                   Body& body, const std::function<void(const Indices&, Body&)>& fill) {
  if (order.empty()) {
    order.resize(extents.size());
    std::iota(order.begin(), order.end(), 0);
  }
  Indices indices(extents.size());
  const std::function<void(std::size_t, Body&)> level = [&](std::size_t depth, Body& around) {
    if (depth == order.size()) return fill(indices, around);
    const Level nesting(*this);
    const std::string index = names.fresh("i" + std::to_string(depth));
    indices[order[depth]] = Expr::variable(index);
    around.nodes.push_back(
        map(location, {.index = index, .begin = Expr::integer(0), .end = extents[order[depth]]}, [&] {
          Body inner;
          level(depth + 1, inner);
          return inner;
        }));
  };
  level(0, body);
}

}  // namespace sdfuse::core::lower
