#include "io/dace/context.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/algebra.h"
#include "graph/limits.h"
#include "io/dace/complex.h"
#include "io/dace/expressions.h"
#include "io/dace/python_text.h"

namespace sdfuse::core::dace {
namespace {

/// What the lambda makes of the old element and the new value.
Operand applied(Dialect dialect, const std::string& text, const Expr& old_element, const Operand& new_value) {
  const Lambda lambda = parse_lambda(text);
  const auto lookup = [&](const std::string& name, const std::vector<Expr>& subscripts) -> std::optional<Operand> {
    if (!subscripts.empty() || (name != lambda.old_name && name != lambda.new_name)) return std::nullopt;
    return name == lambda.old_name ? value_at(old_element) : new_value;
  };
  dialect.percent = dialect.update;
  return parse_for(old_element, lambda.body, {lookup, dialect});
}

/// Whether the lambda adds or subtracts, so that it can resolve the two parts of a complex number separately.
bool is_additive(const std::string& text) {
  const Lambda lambda = parse_lambda(text);
  std::string body = lambda.body;
  std::erase_if(body, [](char letter) { return letter == ' ' || letter == '(' || letter == ')'; });
  return body == lambda.old_name + "+" + lambda.new_name || body == lambda.new_name + "+" + lambda.old_name ||
         body == lambda.old_name + "-" + lambda.new_name;
}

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

std::optional<Op> commuting_form(Op op, Type type) {
  if (type == Type::Bool) {
    if (op == Op::Or || op == Op::Add || op == Op::Max) return Op::BitOr;
    if (op == Op::And || op == Op::Mul || op == Op::Min) return Op::BitAnd;
    if (op == Op::Ne) return Op::BitXor;
  }
  switch (op) {
    case Op::Min: return is_float(type) ? Op::FMin : op;
    case Op::Max: return is_float(type) ? Op::FMax : op;
    case Op::Add:
    case Op::Mul:
    case Op::FMin:
    case Op::FMax:
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return op;
    default: return std::nullopt;
  }
}

/// The tasklet that resolves conflicts as `lambda` does, if it is a known operator.
std::optional<Tasklet> resolving(const Dialect& dialect, const Expr& target, const Expr& value,
                                 const std::string& lambda) {
  const Type type = target.type();
  const Expr old_value = Expr::load(make_transient("old", type));
  const Expr new_value = Expr::load(make_transient("new", type));
  const auto uncast = [&](const Expr& expr) {
    return type == Type::Bool && expr.is(Op::Cast) ? expr.operand(0) : expr;
  };
  const Expr body = uncast(applied(dialect, lambda, old_value, {new_value}).expr);
  if (body.is(Op::Select) && is_float(type)) {
    for (const Op op : {Op::FMin, Op::FMax}) {
      if (body == applied(dialect, "lambda a, b: " + resolution_formula(op), old_value, {new_value}).expr)
        return Tasklet{target, value, op};
    }
  }
  if (body.operands().size() != 2) return std::nullopt;
  const Expr left = uncast(body.operand(0));
  const Expr right = uncast(body.operand(1));
  const bool in_order = left == old_value && right == new_value;
  if (in_order && body.is(Op::Sub) && type != Type::Bool) return Tasklet{target, -value, Op::Add};
  const auto op =
      in_order || (left == new_value && right == old_value) ? commuting_form(body.op(), type) : std::nullopt;
  return op ? std::optional(Tasklet{target, value, op}) : std::nullopt;
}

}  // namespace

Context::Level::Level(Context& context) : depth_(context.depth_) {
  if (++depth_ > kMaxNesting) refuse("nesting deeper than " + std::to_string(kMaxNesting) + " levels");
}

void Context::warn(const SourceLocation& location, const std::string& message) const {
  if (warn_) warn_(location.known() ? to_string(location) + ": " + message : message);
}

void Context::require_order_for(const std::string& opaque_node, const SourceLocation& location) {
  require_order();
  unreported_opaque_nodes_.emplace_back(opaque_node, location);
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

NodePtr Context::write(const SourceLocation& location, const Expr& target, const Expr& value,
                       const std::string& resolution) {
  if (const auto fixed = fixed_members.find(target.name()); fixed != fixed_members.end()) {
    refuse("a write to '" + fixed->second + "', which is a size,");
  }
  const Expr new_value = converted(target.type(), value);
  if (resolution.empty()) return make_node(origin(location), Tasklet{target, new_value});
  if (auto tasklet = resolving(dialect, target, new_value, resolution))
    return make_node(origin(location), std::move(*tasklet));
  require_order();
  return make_node(origin(location), Tasklet{target, applied(dialect, resolution, target, {new_value}).expr});
}

void Context::store(const SourceLocation& location, const Expr& target, const Operand& value,
                    const std::string& resolution, Body& body) {
  if (!is_complex_element(target)) {
    require_real(value);
    return body.nodes.push_back(write(location, target, value.expr, resolution));
  }
  Operand number = as_complex(target.type(), value);
  if (!resolution.empty() && !is_additive(resolution)) {
    require_order();
    return store(location, target, applied(dialect, resolution, target, number), "", body);
  }
  // The store of the real part must not change what the imaginary part reads.
  const auto sees_store = [&](const Expr& part) {
    const bool may_overlap = part.is(Op::Load) && part.container()->may_alias && target.container()->may_alias;
    return may_overlap || (part.is(Op::Load) && part.name() == target.name() && part.operands().back().as_int() == 0);
  };
  if (any_part(number.imaginary, sees_store)) {
    const Expr held = scratch(body, "imaginary", target.type(), {}).at({});
    body.nodes.push_back(write(location, held, std::exchange(number.imaginary, held)));
  }
  body.nodes.push_back(write(location, target, number.expr, resolution));
  body.nodes.push_back(write(location, imaginary_part(target), number.imaginary, resolution));
}

NodePtr Context::map(const SourceLocation& location, Loop loop, const std::function<Body()>& fill) {
  const Origin place = origin(location);
  const int ordered_before = ordered_writes_;
  const std::size_t opaque_before = unreported_opaque_nodes_.size();
  loop.body = fill();
  for (; loop.is_map() && unreported_opaque_nodes_.size() > opaque_before; unreported_opaque_nodes_.pop_back()) {
    const auto& [node, where] = unreported_opaque_nodes_.back();
    warn(where, node + " is opaque, so the map around it runs in order, on one thread");
  }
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

}  // namespace sdfuse::core::dace
