#include "graph/expr.h"

#include <fmt/core.h>

#include <algorithm>

#include "graph/container.h"
#include "graph/error.h"

namespace sdfuse::core {
namespace {

std::size_t mix(std::size_t seed, std::size_t value) {
  const std::size_t product = (seed ^ value) * 0x9e3779b97f4a7c15U;
  return product ^ (product >> 29U);
}

bool accepts(OperandTypes allowed, Type type) {
  switch (allowed) {
    case OperandTypes::Any: return true;
    case OperandTypes::Bool: return type == Type::Bool;
    case OperandTypes::Number: return type != Type::Bool;
    case OperandTypes::Float: return is_float(type);
    case OperandTypes::Integer: return is_integer(type);
    case OperandTypes::IntegerOrBool: return !is_float(type);
  }
  return false;
}

Type result_type(Op op, const std::vector<Expr>& operands) {
  if (op < Op::Select) throw InternalError("Expr::make needs an operator");
  const OpInfo& about = info(op);
  if (std::ssize(operands) != about.arity) {
    throw Error(fmt::format("'{}' takes {} operands, not {}", about.spelling, about.arity, operands.size()));
  }
  if (op == Op::Select && operands[0].type() != Type::Bool) {
    throw Error(fmt::format("a condition must be bool, not {}", name_of(operands[0].type())));
  }
  const Type first = operands[op == Op::Select ? 1 : 0].type();
  const Type last = operands.back().type();
  if (!accepts(about.operands, first)) {
    throw Error(fmt::format("'{}' is not defined for {}", about.spelling, name_of(first)));
  }
  if (last != (op == Op::PowInt ? Type::I64 : first)) {
    throw Error(fmt::format("'{}' cannot combine {} with {}", about.spelling, name_of(first), name_of(last)));
  }
  return is_comparison(op) ? Type::Bool : first;
}

template <typename T>
int three_way(const T& a, const T& b) {
  return static_cast<int>(b < a) - static_cast<int>(a < b);
}

}  // namespace

Expr::Expr(Data data) {
  constexpr int kLargestSize = 1 << 28;
  data.has_load = data.op == Op::Load;
  data.hash = mix(mix(static_cast<std::size_t>(data.op) + 1, static_cast<std::size_t>(data.type)), data.value.bits());
  for (const char letter : data.container ? data.container->name : data.name) {
    data.hash = mix(data.hash, static_cast<unsigned char>(letter));
  }
  for (const Expr& operand : data.operands) {
    data.has_load = data.has_load || operand.has_load();
    data.size = std::min(data.size + operand.size(), kLargestSize);
    data.hash = mix(data.hash, operand.hash());
  }
  node_ = std::make_shared<const Data>(std::move(data));
}

Expr::Expr(const Expr& other) noexcept = default;
Expr& Expr::operator=(const Expr& other) noexcept = default;
Expr& Expr::operator=(Expr&& other) noexcept = default;
Expr::~Expr() = default;

Expr Expr::constant(Value value) { return Expr(Data{.op = Op::Constant, .type = value.type(), .value = value}); }

Expr Expr::variable(std::string name) {
  return Expr(Data{.op = Op::Variable, .type = Type::I64, .name = std::move(name)});
}

Expr Expr::load(ContainerPtr container, std::vector<Expr> subscripts) {
  if (subscripts.size() != container->rank()) {
    throw Error(fmt::format("'{}' has {} dimensions but is given {} subscripts", container->name, container->rank(),
                            subscripts.size()));
  }
  for (const Expr& subscript : subscripts) {
    if (subscript.type() != Type::I64) {
      throw Error(fmt::format("a subscript of '{}' is {}, not i64", container->name, name_of(subscript.type())));
    }
  }
  const Type type = container->type;
  return Expr(Data{.op = Op::Load, .type = type, .container = std::move(container), .operands = std::move(subscripts)});
}

Expr Expr::cast(Type type, Expr operand) {
  return Expr(Data{.op = Op::Cast, .type = type, .operands = {std::move(operand)}});
}

Expr Expr::make(Op op, std::vector<Expr> operands) {
  const Type type = result_type(op, operands);
  return Expr(Data{.op = op, .type = type, .operands = std::move(operands)});
}

Expr Expr::with_operands(std::vector<Expr> operands) const {
  switch (op()) {
    case Op::Constant:
    case Op::Variable: return *this;
    case Op::Load: return load(container(), std::move(operands));
    case Op::Cast: return cast(type(), operands.at(0));
    default: return make(op(), std::move(operands));
  }
}

const std::string& Expr::name() const { return node_->container ? node_->container->name : node_->name; }

std::optional<std::int64_t> Expr::as_int() const {
  if (!is(Op::Constant) || !is_integer(type())) return std::nullopt;
  return value().as_int();
}

bool operator==(const Expr& a, const Expr& b) {
  return a.same_object(b) || (a && b && a.hash() == b.hash() && compare(a, b) == 0);
}

int compare(const Expr& a, const Expr& b) {
  if (a.same_object(b)) return 0;
  if (a.op() != b.op()) return three_way(a.op(), b.op());
  if (a.type() != b.type()) return three_way(a.type(), b.type());
  if (a.is(Op::Constant)) return three_way(a.value().as_int(), b.value().as_int());
  if (const int order = a.name().compare(b.name()); order != 0) return order;
  if (a.operands().size() != b.operands().size()) return three_way(a.operands().size(), b.operands().size());
  for (std::size_t i = 0; i < a.operands().size(); ++i) {
    if (const int order = compare(a.operand(i), b.operand(i)); order != 0) return order;
  }
  return 0;
}

}  // namespace sdfuse::core
