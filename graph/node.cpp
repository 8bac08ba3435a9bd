#include "graph/node.h"

#include <limits>

#include "graph/algebra.h"

namespace sdfuse::core {

NodePtr make_node(Origin origin, NodeKind kind) {
  return std::make_shared<const Node>(Node{std::move(origin), std::move(kind)});
}

Expr trip_count(const Loop& loop) {
  return loop.step > 0 ? ceil_div(loop.end - loop.begin, loop.step) : ceil_div(loop.begin - loop.end, -loop.step);
}

Expr in_range(const Loop& loop, const Expr& value) {
  const Expr between = loop.step > 0 ? both(at_least(value, loop.begin), less(value, loop.end))
                                     : both(at_most(value, loop.begin), greater(value, loop.end));
  return both(between, equal(floor_mod(value - loop.begin, std::abs(loop.step)), Expr::integer(0)));
}

Value identity_of(Op resolve, Type type) {
  switch (resolve) {
    case Op::Add: return convert(Value::real(-0.0), type);
    case Op::Mul: return convert(Value::integer(1), type);
    case Op::Min: return Value::highest(type);
    case Op::Max: return Value::lowest(type);
    case Op::FMin:
    case Op::FMax: return Value::real(std::numeric_limits<double>::quiet_NaN(), type);
    case Op::BitAnd: return Value::integer(-1, type);
    case Op::BitOr:
    case Op::BitXor: return Value::integer(0, type);
    default: throw InternalError("'" + std::string(info(resolve).spelling) + "' resolves no conflicts");
  }
}

}  // namespace sdfuse::core
