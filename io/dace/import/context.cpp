#include "io/dace/import/context.h"

#include <algorithm>
#include <utility>

#include "graph/algebra.h"
#include "io/dace/format/python_text.h"
#include "io/dace/import/expressions.h"
#include "io/lower/complex.h"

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

void Context::warn(const SourceLocation& location, const std::string& message) const {
  if (warn_) warn_(location.known() ? to_string(location) + ": " + message : message);
}

void Context::require_order_for(const std::string& opaque_node, const SourceLocation& location) {
  require_order();
  unreported_opaque_nodes_.emplace_back(opaque_node, location);
}

NodePtr Context::write(const SourceLocation& location, const Expr& target, const Expr& value,
                       const std::string& resolution) {
  if (const auto fixed = fixed_members.find(target.name()); fixed != fixed_members.end()) {
    refuse("a write to '" + fixed->second + "', which is a size,");
  }
  if (resolution.empty()) return assign(location, target, value);
  const Expr new_value = converted(target.type(), value);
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

NodePtr Context::map_scope(const SourceLocation& location, Loop loop, const std::function<Body()>& fill) {
  const bool is_parallel = loop.is_map();
  const std::size_t opaque_before = unreported_opaque_nodes_.size();
  NodePtr result = map(location, std::move(loop), fill);
  for (; is_parallel && unreported_opaque_nodes_.size() > opaque_before; unreported_opaque_nodes_.pop_back()) {
    const auto& [node, where] = unreported_opaque_nodes_.back();
    warn(where, node + " is opaque, so the map around it runs in order, on one thread");
  }
  return result;
}

}  // namespace sdfuse::core::dace
