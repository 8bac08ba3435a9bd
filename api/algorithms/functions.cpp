#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "api/algorithms/call.h"

// What each function asks of its arguments.
namespace sdfuse::algorithms {
namespace {

using core::Value;
using core::arrays::Function;

constexpr std::int64_t kLargestWord = std::numeric_limits<std::uint32_t>::max();

Value word_value(std::int64_t value) { return Value::integer(value, core::Type::U32); }

/// A call whose arrays all have one type and one length.
Call alike(Function function, std::initializer_list<Call::Parameter> parameters) {
  Call call(function, parameters);
  for (std::size_t position = 1; position < parameters.size(); ++position) {
    call.require_same_type(0, position);
    call.require_same_length(0, position);
  }
  return call;
}

void float_map(Function function, std::initializer_list<Call::Parameter> parameters,
               std::initializer_list<double> scalars = {}) {
  Call call = alike(function, parameters);
  call.require_float(0);
  for (const double scalar : scalars) call.add_scalar(Value::real(scalar, call.array(0).type));
  std::move(call).submit();
}

void unary(Function function, const Array& out, const Array& x) { float_map(function, {{"out", out}, {"x", x}}); }

void binary(Function function, const Array& out, const Array& a, const Array& b) {
  float_map(function, {{"out", out}, {"a", a}, {"b", b}});
}

Scalar whole(Function function, const Array& x) {
  Call call(function, {{"x", x}});
  call.require_float(0);
  Scalar result = call.add_result(0, call.array(0).type);
  std::move(call).submit();
  return result;
}

void along_axis(Function function, const Array& out, const Array& x, std::int64_t axis, std::int64_t inner) {
  Call call(function, {{"out", out}, {"x", x}});
  call.require_float(0);
  call.require_same_type(0, 1);
  call.require_distinct(0, 1);
  call.set_axis(axis, inner);
  std::move(call).submit();
}

void scan(Function function, const Array& out, const Array& x) {
  Call call = alike(function, {{"out", out}, {"x", x}});
  call.require_words(0);
  std::move(call).submit();
}

}  // namespace

void copy(const Array& out, const Array& x) { alike(Function::Copy, {{"out", out}, {"x", x}}).submit(); }

void fill(const Array& out, double value) {
  if (out.type() != Type::U32) return float_map(Function::Fill, {{"out", out}}, {value});
  Call call(Function::Fill, {{"out", out}});
  if (value != std::trunc(value) || value < 0 || value > kLargestWord) call.fail(fmt::format("{} is no u32", value));
  call.add_scalar(word_value(static_cast<std::int64_t>(value)));
  std::move(call).submit();
}

void sequence(const Array& out, double start, double step) {
  float_map(Function::Sequence, {{"out", out}}, {start, step});
}

void fill_uniform(const Array& out, std::uint32_t key) {
  Call call(Function::FillUniform, {{"out", out}});
  call.require_float(0);
  call.add_scalar(word_value(key));
  std::move(call).submit();
}

void fill_words(const Array& out, std::uint32_t key) {
  Call call(Function::FillWords, {{"out", out}});
  call.require_words(0);
  call.add_scalar(word_value(key));
  std::move(call).submit();
}

void add(const Array& out, const Array& a, const Array& b) { binary(Function::Add, out, a, b); }
void sub(const Array& out, const Array& a, const Array& b) { binary(Function::Sub, out, a, b); }
void mul(const Array& out, const Array& a, const Array& b) { binary(Function::Mul, out, a, b); }
void div(const Array& out, const Array& a, const Array& b) { binary(Function::Div, out, a, b); }

void scale(const Array& out, const Array& x, double factor) {
  float_map(Function::Scale, {{"out", out}, {"x", x}}, {factor});
}

void clip(const Array& out, const Array& x, double lo, double hi) {
  float_map(Function::Clip, {{"out", out}, {"x", x}}, {lo, hi});
}

void abs(const Array& out, const Array& x) { unary(Function::Abs, out, x); }
void neg(const Array& out, const Array& x) { unary(Function::Neg, out, x); }
void sign(const Array& out, const Array& x) { unary(Function::Sign, out, x); }
void relu(const Array& out, const Array& x) { unary(Function::Relu, out, x); }
void floor(const Array& out, const Array& x) { unary(Function::Floor, out, x); }
void ceil(const Array& out, const Array& x) { unary(Function::Ceil, out, x); }
void round(const Array& out, const Array& x) { unary(Function::Round, out, x); }
void sqrt(const Array& out, const Array& x) { unary(Function::Sqrt, out, x); }
void rsqrt(const Array& out, const Array& x) { unary(Function::Rsqrt, out, x); }
void exp(const Array& out, const Array& x) { unary(Function::Exp, out, x); }
void expm1(const Array& out, const Array& x) { unary(Function::Expm1, out, x); }
void log(const Array& out, const Array& x) { unary(Function::Log, out, x); }
void log1p(const Array& out, const Array& x) { unary(Function::Log1p, out, x); }
void sin(const Array& out, const Array& x) { unary(Function::Sin, out, x); }
void cos(const Array& out, const Array& x) { unary(Function::Cos, out, x); }
void tan(const Array& out, const Array& x) { unary(Function::Tan, out, x); }
void tanh(const Array& out, const Array& x) { unary(Function::Tanh, out, x); }
void sigmoid(const Array& out, const Array& x) { unary(Function::Sigmoid, out, x); }

Scalar sum(const Array& x) { return whole(Function::Sum, x); }
Scalar max(const Array& x) { return whole(Function::Max, x); }
Scalar min(const Array& x) { return whole(Function::Min, x); }

void sum_axis(const Array& out, const Array& x, std::int64_t axis, std::int64_t inner) {
  along_axis(Function::SumAxis, out, x, axis, inner);
}
void prod_axis(const Array& out, const Array& x, std::int64_t axis, std::int64_t inner) {
  along_axis(Function::ProdAxis, out, x, axis, inner);
}
void mean_axis(const Array& out, const Array& x, std::int64_t axis, std::int64_t inner) {
  along_axis(Function::MeanAxis, out, x, axis, inner);
}
void max_axis(const Array& out, const Array& x, std::int64_t axis, std::int64_t inner) {
  along_axis(Function::MaxAxis, out, x, axis, inner);
}
void min_axis(const Array& out, const Array& x, std::int64_t axis, std::int64_t inner) {
  along_axis(Function::MinAxis, out, x, axis, inner);
}
void argmax_axis(const Array& out, const Array& x, std::int64_t axis, std::int64_t inner) {
  along_axis(Function::ArgmaxAxis, out, x, axis, inner);
}
void argmin_axis(const Array& out, const Array& x, std::int64_t axis, std::int64_t inner) {
  along_axis(Function::ArgminAxis, out, x, axis, inner);
}

void inclusive_scan(const Array& out, const Array& x) { scan(Function::InclusiveScan, out, x); }
void exclusive_scan(const Array& out, const Array& x) { scan(Function::ExclusiveScan, out, x); }

Scalar compact(const Array& out, const Array& x, const Array& flags) {
  Call call(Function::Compact, {{"out", out}, {"x", x}, {"flags", flags}});
  call.require_same_type(0, 1);
  call.require_words(2);
  call.require_same_length(1, 2);
  call.require_distinct(0, 1);
  call.require_distinct(0, 2);
  if (x.size() > kLargestWord) call.fail(fmt::format("'x' has length {}, which a u32 cannot count", x.size()));
  Scalar count = call.add_result(3, core::Type::U32);
  std::move(call).submit();
  return count;
}

void histogram(const Array& bins, const Array& x, double lo, double hi) {
  Call call(Function::Histogram, {{"bins", bins}, {"x", x}});
  call.require_words(0);
  call.require_float(1);
  if (bins.size() == 0) call.fail("'bins' is empty");
  const core::Type type = call.array(1).type;
  const Value width = apply(core::Op::Sub, Value::real(hi, type), Value::real(lo, type));
  if (!std::isfinite(width.as_real()) || width.as_real() <= 0) {
    call.fail(fmt::format("'hi' ({}) must be above 'lo' ({}), by a finite amount in {}", hi, lo, name_of(type)));
  }
  call.add_scalar(Value::real(lo, type));
  call.add_scalar(apply(core::Op::Div, convert(Value::integer(bins.size()), type), width));
  std::move(call).submit();
}

}  // namespace sdfuse::algorithms
