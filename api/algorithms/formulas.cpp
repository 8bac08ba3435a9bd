#include "api/algorithms/formulas.h"

#include <array>

#include "graph/algebra.h"
#include "graph/error.h"

namespace sdfuse::core::arrays {
namespace {

Expr like(const Expr& x, double value) { return Expr::real(value, x.type()); }
Expr of(Op op, const Expr& x) { return fold(op, {x}); }
Expr quotient(const Expr& a, const Expr& b) { return fold(Op::Div, {a, b}); }

// Chris Wellons's lowbias32.
Expr hashed(const Expr& key, const Expr& index) {
  const auto mixed = [](const Expr& x, int shift) { return fold(Op::BitXor, {x, fold(Op::Shr, {x, word(shift)})}); };
  const Expr seed = fold(Op::BitXor, {key, converted(Type::U32, index)});
  return mixed(mixed(mixed(seed, 16) * word(0x7feb352d), 15) * word(0x846ca68b), 16);
}

Expr uniform(Type type, const Expr& bits) {
  // Through I32, which every vector unit can convert.
  return converted(type, converted(Type::I32, fold(Op::Shr, {bits, word(8)}))) * Expr::real(0x1p-24, type);
}

Expr sign(const Expr& x) {
  return select(greater(x, like(x, 0)), like(x, 1), select(less(x, like(x, 0)), like(x, -1), x));
}

// The exponential never overflows, and serves both signs.
Expr sigmoid(const Expr& x) {
  const Expr small = of(Op::Exp, -of(Op::Abs, x));
  return quotient(select(at_least(x, like(x, 0)), like(x, 1), small), like(x, 1) + small);
}

// `x * x * (c0 + x * (c1 + ...))`
Expr series_after_linear_term(const Expr& x, const std::array<double, 4>& coefficients) {
  Expr sum = like(x, coefficients.back());
  for (std::size_t i = coefficients.size() - 1; i-- > 0;) sum = like(x, coefficients[i]) + x * sum;
  return x * x * sum;
}

Expr is_near_zero(const Expr& x) { return less(of(Op::Abs, x), like(x, 0.01)); }

Expr expm1(const Expr& x) {
  if (x.type() == Type::F64) return of(Op::Expm1, x);
  return select(is_near_zero(x), x + series_after_linear_term(x, {1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120}),
                of(Op::Exp, x) - like(x, 1));
}

Expr log1p(const Expr& x) {
  if (x.type() == Type::F64) return of(Op::Log1p, x);
  return select(is_near_zero(x), x - series_after_linear_term(x, {1.0 / 2, -1.0 / 3, 1.0 / 4, -1.0 / 5}),
                of(Op::Log, like(x, 1) + x));
}

}  // namespace

Expr element_of(Function function, const Point& point) {
  const std::vector<Expr>& scalars = point.scalars;
  const Expr x = point.inputs.empty() ? Expr() : point.inputs[0];
  switch (function) {
    case Function::Copy: return point.inputs[0];
    case Function::Fill: return scalars[0];
    case Function::Sequence: return scalars[0] + converted(point.type, point.index) * scalars[1];
    case Function::FillUniform: return uniform(point.type, hashed(scalars[0], point.index));
    case Function::FillWords: return hashed(scalars[0], point.index);
    case Function::Add: return fold(Op::Add, point.inputs);
    case Function::Sub: return fold(Op::Sub, point.inputs);
    case Function::Mul: return fold(Op::Mul, point.inputs);
    case Function::Div: return fold(Op::Div, point.inputs);
    case Function::Scale: return x * scalars[0];
    case Function::Clip: return fold(Op::FMin, {fold(Op::FMax, {x, scalars[0]}), scalars[1]});
    case Function::Abs: return of(Op::Abs, x);
    case Function::Neg: return -x;
    case Function::Sign: return sign(x);
    // Max keeps its first operand against NaN and -0, so this is fmax(x, 0) in one instruction.
    case Function::Relu: return fold(Op::Max, {like(x, 0), x});
    case Function::Floor: return of(Op::Floor, x);
    case Function::Ceil: return of(Op::Ceil, x);
    case Function::Round: return of(Op::Round, x);
    case Function::Sqrt: return of(Op::Sqrt, x);
    case Function::Rsqrt: return quotient(like(x, 1), of(Op::Sqrt, x));
    case Function::Exp: return of(Op::Exp, x);
    case Function::Expm1: return expm1(x);
    case Function::Log: return of(Op::Log, x);
    case Function::Log1p: return log1p(x);
    case Function::Sin: return of(Op::Sin, x);
    case Function::Cos: return of(Op::Cos, x);
    case Function::Tan: return of(Op::Tan, x);
    case Function::Tanh: return of(Op::Tanh, x);
    case Function::Sigmoid: return sigmoid(x);
    default: throw InternalError(std::string(name_of(function)) + " is no map");
  }
}

Expr bin_of(const Expr& x, const Expr& lo, const Expr& density, const Expr& bins) {
  // Max turns NaN into 0. The float limit keeps the conversion in range, and the integer one is exact.
  const Expr position = fold(Op::Max, {like(x, 0), (x - lo) * density});
  return minimum(converted(Type::I64, fold(Op::Min, {position, converted(x.type(), bins)})), bins - 1);
}

}  // namespace sdfuse::core::arrays
