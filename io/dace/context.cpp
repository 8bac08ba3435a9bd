#include "io/dace/context.h"

#include <algorithm>
#include <numeric>

#include "graph/algebra.h"
#include "graph/validate.h"
#include "io/dace/expressions.h"
#include "io/dace/sdfg.h"
#include "io/text/lexer.h"

namespace sdfuse::core::dace {
namespace {

/// The body of `lambda old, new: ...` for these arguments.
Expr applied(const std::string& lambda, const Expr& old_value, const Expr& new_value) {
  const auto colon = lambda.find(':');
  const std::string head = lambda.substr(0, colon);
  Lexer lexer(head);
  std::string body;
  while (lexer.accept("(")) body += '(';
  if (colon == std::string::npos || !lexer.accept("lambda")) refuse("the conflict resolution '" + lambda + "'");
  const std::string old_name = lexer.next().text;
  lexer.expect(",");
  const std::string new_name = lexer.next().text;
  const auto lookup = [&](const std::string& name, const std::vector<Expr>& subscripts) -> std::optional<Operand> {
    if (!subscripts.empty() || (name != old_name && name != new_name)) return std::nullopt;
    return Operand{name == old_name ? old_value : new_value};
  };
  return parse_python(body + lambda.substr(colon + 1), lookup, old_value.type());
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
std::optional<Tasklet> resolving(const Expr& target, const Expr& value, const std::string& lambda) {
  const Type type = target.type();
  const Expr old_value = Expr::load(make_transient("old", type));
  const Expr new_value = Expr::load(make_transient("new", type));
  const auto uncast = [&](const Expr& expr) {
    return type == Type::Bool && expr.is(Op::Cast) ? expr.operand(0) : expr;
  };
  const Expr body = uncast(applied(lambda, old_value, new_value));
  if (body.is(Op::Select) && is_float(type)) {
    for (const Op op : {Op::FMin, Op::FMax}) {
      if (body == applied("lambda a, b: " + resolution_formula(op), old_value, new_value))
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

bool Context::is_symbolic(const Expr& expr) const {
  return !expr.has_load() &&
         !any_part(expr, [&](const Expr& part) { return part.is(Op::Variable) && !symbols.contains(part.name()); });
}

Window Context::declare(Body& body, const std::string& name, Type type, Layout layout, const SourceLocation& location) {
  std::vector<std::size_t> dimensions;
  for (std::size_t d = 0; d < layout.shape.size(); ++d) {
    if (layout.shape[d].as_int() != 1) dimensions.push_back(d);
  }
  if (dimensions.size() > 1 && layout.strides[dimensions.front()].as_int() == 1) std::ranges::reverse(dimensions);
  Container container{.name = names.fresh(name), .type = type, .location = location};
  for (const std::size_t d : dimensions) {
    container.shape.push_back(layout.shape[d]);
    if (!is_symbolic(layout.shape[d])) open_sized.insert(container.name);
  }
  body.locals.push_back(make_container(std::move(container)));
  return window_on(body.locals.back(), std::move(layout), std::move(dimensions));
}

Section Context::scratch(Body& body, const std::string& name, Type type, const std::vector<Expr>& shape) {
  const std::vector<Expr> offsets(shape.size(), Expr::integer(0));
  return whole(declare(body, name, type, {shape, row_major_strides(shape), offsets}, {}));
}

NodePtr Context::write(const SourceLocation& location, const Expr& target, const Expr& value,
                       const std::string& resolution) {
  const Expr new_value = converted(target.type(), value);
  if (resolution.empty()) return make_node(origin(location), Tasklet{target, new_value});
  if (auto tasklet = resolving(target, new_value, resolution)) return make_node(origin(location), std::move(*tasklet));
  ++ordered_writes_;
  return make_node(origin(location), Tasklet{target, applied(resolution, target, new_value)});
}

NodePtr Context::map(const SourceLocation& location, Loop loop, const std::function<Body()>& fill) {
  const Origin place = origin(location);
  const int ordered_before = ordered_writes_;
  loop.body = fill();
  if (ordered_writes_ != ordered_before) loop.kind = LoopKind::For;
  return make_node(place, std::move(loop));
}

NodePtr Context::nest(const SourceLocation& location, const std::vector<Expr>& extents, std::vector<std::size_t> order,
                      const std::function<NodePtr(const Indices&)>& innermost) {
  if (order.empty()) {
    order.resize(extents.size());
    std::iota(order.begin(), order.end(), 0);
  }
  Indices indices(extents.size());
  const std::function<NodePtr(std::size_t)> level = [&](std::size_t depth) {
    if (depth == order.size()) return innermost(indices);
    const Level nesting(*this);
    const std::string index = names.fresh("i" + std::to_string(depth));
    indices[order[depth]] = Expr::variable(index);
    return map(location, {.index = index, .begin = Expr::integer(0), .end = extents[order[depth]]},
               [&] { return Body{{}, {level(depth + 1)}}; });
  };
  return level(0);
}

}  // namespace sdfuse::core::dace
