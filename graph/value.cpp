#include "graph/value.h"

#include <cmath>
#include <limits>
#include <string>

#include "graph/error.h"

// These alone would tie a wheel to glibc 2.35, and RHEL 9 has 2.34. The older versions give the same values.
#if defined(__GLIBC__) && defined(__x86_64__)
__asm__(".symver hypot,hypot@GLIBC_2.2.5\n.symver hypotf,hypotf@GLIBC_2.2.5");
#endif

namespace sdfuse::core {
namespace {

[[noreturn]] void undefined(Op op, Type type) {
  throw InternalError("'" + std::string(info(op).spelling) + "' applied to " + std::string(name_of(type)));
}

Value wrapped(std::uint64_t bits, Type type) { return Value::integer(static_cast<std::int64_t>(bits), type); }

template <typename T>
bool compare(Op op, T a, T b) {
  switch (op) {
    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::Lt: return a < b;
    case Op::Le: return a <= b;
    case Op::Gt: return a > b;
    default: return a >= b;
  }
}

bool compare_values(Op op, Value a, Value b) {
  if (is_float(a.type())) return compare(op, a.as_real(), b.as_real());
  return is_signed(a.type()) ? compare(op, a.as_int(), b.as_int()) : compare(op, a.bits(), b.bits());
}

template <typename T>
T power(T base, std::uint64_t exponent) {
  T result = 1;
  for (; exponent != 0; exponent >>= 1U, base *= base) {
    if ((exponent & 1U) != 0) result *= base;
  }
  return result;
}

template <typename T>
T real_power(T base, std::int64_t exponent) {
  const auto bits = static_cast<std::uint64_t>(exponent);
  return exponent < 0 ? 1 / power(base, 0 - bits) : power(base, bits);
}

template <typename T>
T real_mod(T a, T b) {
  const T rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(T{0}, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// Python's rule. floor(a / b) would be one too high where the quotient rounds up to an integer.
template <typename T>
T real_floor_div(T a, T b) {
  if (b == 0) return a / b;
  const T rest = std::fmod(a, b);
  T quotient = (a - rest) / b;
  if (rest != 0 && (rest < 0) != (b < 0)) quotient -= 1;
  return quotient == 0 ? std::copysign(T{0}, a / b) : std::nearbyint(quotient);
}

// std::lgamma stores the sign in a global variable, on which threads would race.
template <typename T>
T log_gamma(T a) {
  int sign = 0;
  if constexpr (std::is_same_v<T, float>) return lgammaf_r(a, &sign);
  return static_cast<T>(lgamma_r(a, &sign));
}

template <typename T>
T real_unary(Op op, T a) {
  switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return std::fabs(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Trunc: return std::trunc(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Exp: return std::exp(a);
    case Op::Exp2: return std::exp2(a);
    case Op::Expm1: return std::expm1(a);
    case Op::Log: return std::log(a);
    case Op::Log2: return std::log2(a);
    case Op::Log10: return std::log10(a);
    case Op::Log1p: return std::log1p(a);
    case Op::Cbrt: return std::cbrt(a);
    case Op::Erf: return std::erf(a);
    case Op::Erfc: return std::erfc(a);
    case Op::Gamma: return std::tgamma(a);
    case Op::LogGamma: return log_gamma(a);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Tan: return std::tan(a);
    case Op::Asin: return std::asin(a);
    case Op::Acos: return std::acos(a);
    case Op::Atan: return std::atan(a);
    case Op::Sinh: return std::sinh(a);
    case Op::Cosh: return std::cosh(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Asinh: return std::asinh(a);
    case Op::Acosh: return std::acosh(a);
    case Op::Atanh: return std::atanh(a);
    default: undefined(op, Type::F64);
  }
}

template <typename T>
T real_binary(Op op, T a, T b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::FloorDiv: return real_floor_div(a, b);
    case Op::Mod: return real_mod(a, b);
    case Op::FMin: return std::isnan(a) || b < a || (b == a && std::signbit(b)) ? b : a;
    case Op::FMax: return std::isnan(a) || b > a || (b == a && !std::signbit(b)) ? b : a;
    case Op::CopySign: return std::copysign(a, b);
    case Op::Fmod: return std::fmod(a, b);
    case Op::Pow: return std::pow(a, b);
    case Op::Hypot: return std::hypot(a, b);
    case Op::Atan2: return std::atan2(a, b);
    default: undefined(op, Type::F64);
  }
}

Value shift(Op op, Value a, Value count) {
  const Type type = a.type();
  const bool all_out = count.bits() >= static_cast<std::uint64_t>(size_of(type)) * 8;
  if (op == Op::Shl) return wrapped(all_out ? 0 : a.bits() << count.bits(), type);
  if (is_signed(type)) return Value::integer(a.as_int() >> (all_out ? 63 : count.bits()), type);
  return wrapped(all_out ? 0 : a.bits() >> count.bits(), type);
}

Value integer_binary(Op op, Value a, Value b) {
  const Type type = a.type();
  const std::uint64_t x = a.bits();
  const std::uint64_t y = b.bits();
  switch (op) {
    case Op::Add: return wrapped(x + y, type);
    case Op::Sub: return wrapped(x - y, type);
    case Op::Mul: return wrapped(x * y, type);
    case Op::FloorDiv:
      return is_signed(type) || y == 0 ? Value::integer(floor_div(a.as_int(), b.as_int()), type) : wrapped(x / y, type);
    case Op::Mod:
      return is_signed(type) || y == 0 ? Value::integer(floor_mod(a.as_int(), b.as_int()), type) : wrapped(x % y, type);
    case Op::PowInt: return wrapped(b.as_int() < 0 ? 0 : power(x, y), type);
    case Op::And:
    case Op::BitAnd: return wrapped(x & y, type);
    case Op::Or:
    case Op::BitOr: return wrapped(x | y, type);
    case Op::BitXor: return wrapped(x ^ y, type);
    case Op::Shl:
    case Op::Shr: return shift(op, a, b);
    default: undefined(op, type);
  }
}

Value truncated(double value, Type type) {
  constexpr double kLimit = 0x1p63;
  if (value >= kLimit && value < 2 * kLimit) return wrapped(static_cast<std::uint64_t>(value), type);
  return Value::integer(value >= -kLimit && value < kLimit ? static_cast<std::int64_t>(value) : 0, type);
}

template <typename Integer>
Value to_real(Integer value, Type type) {
  // Straight to float: going through double would round twice.
  return Value::real(type == Type::F32 ? static_cast<float>(value) : static_cast<double>(value), type);
}

}  // namespace

Value Value::integer(std::int64_t value, Type type) {
  if (type == Type::I64) return {type, static_cast<std::uint64_t>(value)};
  if (type == Type::Bool) return boolean(value != 0);
  const unsigned spare = 64 - 8 * static_cast<unsigned>(size_of(type));
  const std::uint64_t high = static_cast<std::uint64_t>(value) << spare;
  return {type, is_signed(type) ? static_cast<std::uint64_t>(static_cast<std::int64_t>(high) >> spare) : high >> spare};
}

Value Value::real(double value, Type type) {
  return {type, std::bit_cast<std::uint64_t>(type == Type::F32 ? double{static_cast<float>(value)} : value)};
}

Value Value::lowest(Type type) {
  if (is_float(type)) return real(-std::numeric_limits<double>::infinity(), type);
  return wrapped(is_signed(type) ? std::uint64_t{1} << static_cast<unsigned>(8 * size_of(type) - 1) : 0, type);
}

Value Value::highest(Type type) {
  return is_float(type) ? real(std::numeric_limits<double>::infinity(), type) : wrapped(~lowest(type).bits(), type);
}

Value convert(Value value, Type type) {
  if (is_float(value.type())) {
    if (type == Type::Bool) return Value::boolean(value.as_real() != 0);
    return is_float(type) ? Value::real(value.as_real(), type) : truncated(value.as_real(), type);
  }
  if (!is_float(type)) return Value::integer(value.as_int(), type);
  return is_signed(value.type()) ? to_real(value.as_int(), type) : to_real(value.bits(), type);
}

Value apply(Op op, Value a) {
  const Type type = a.type();
  if (type == Type::F64) return Value::real(real_unary(op, a.as_real()));
  if (type == Type::F32) return Value::real(real_unary(op, static_cast<float>(a.as_real())), type);
  switch (op) {
    case Op::Not: return Value::boolean(!a.as_bool());
    case Op::Neg: return wrapped(0 - a.bits(), type);
    case Op::Abs: return is_signed(type) && a.as_int() < 0 ? wrapped(0 - a.bits(), type) : a;
    case Op::BitNot: return wrapped(~a.bits(), type);
    default: undefined(op, type);
  }
}

Value apply(Op op, Value a, Value b) {
  if (is_comparison(op)) return Value::boolean(compare_values(op, a, b));
  if (op == Op::Min || op == Op::Max) return compare_values(op == Op::Min ? Op::Lt : Op::Gt, b, a) ? b : a;
  if (a.type() == Type::F64) {
    const double x = a.as_real();
    return Value::real(op == Op::PowInt ? real_power(x, b.as_int()) : real_binary(op, x, b.as_real()));
  }
  if (a.type() == Type::F32) {
    const auto x = static_cast<float>(a.as_real());
    return Value::real(
        op == Op::PowInt ? real_power(x, b.as_int()) : real_binary(op, x, static_cast<float>(b.as_real())), Type::F32);
  }
  return integer_binary(op, a, b);
}

std::int64_t floor_div(std::int64_t a, std::int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return static_cast<std::int64_t>(0 - static_cast<std::uint64_t>(a));
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

std::int64_t floor_mod(std::int64_t a, std::int64_t b) {
  if (b == 0 || b == -1) return 0;
  const std::int64_t rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

}  // namespace sdfuse::core
