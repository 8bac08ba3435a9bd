#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sdfuse::core {

/// Scalar operations. Unless noted, all operands have one type, which is also the result's.
/// Integers wrap around. Floats round once per operation, to nearest even.
// clang-format off
enum class Op : std::uint8_t {
  Constant,
  Variable,  ///< A symbol or a loop index.
  Load,      ///< A memlet: one element of a container. The operands are its subscripts.
  Cast,      ///< Floats truncate to integers, to an unspecified value if out of range. To bool is `!= 0`.
  Select,    ///< (condition, then, otherwise). Only the chosen arm is evaluated.
  Not,
  And, Or,   ///< On bool. The second operand is evaluated only if it decides.
  Eq, Ne, Lt, Le, Gt, Ge,
  Neg, Abs, Add, Sub, Mul,
  Div,            ///< Floats only.
  FloorDiv, Mod,  ///< Python's: they round down. An integer divisor of 0 gives 0.
  PowInt,         ///< (any number, I64): square and multiply from the lowest bit. A negative power is the
                  ///< reciprocal for floats, and 0 for integers.
  Min, Max,       ///< Python's: the first operand, unless the second is strictly beyond it.
  FMin, FMax,     ///< Floats only: skip NaN and order -0 below +0, so they commute and associate.
  BitNot, BitAnd, BitOr, BitXor,
  Shl, Shr,       ///< A count outside 0 to width - 1 shifts everything out.
  Sqrt, Floor, Ceil, Trunc,
  Round,          ///< Halves go to even.
  CopySign, Fmod,
  // From here on the last bits depend on the target's math library.
  Pow, Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Cbrt, Hypot, Erf, Erfc,
  Gamma, LogGamma,  ///< LogGamma is the logarithm of the absolute value.
  Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
};
// clang-format on

enum class OperandTypes : std::uint8_t { Any, Bool, Number, Float, Integer, IntegerOrBool };

struct OpInfo {
  Op op;
  std::string_view spelling;  ///< An operator such as `//`, or a function name such as `exp`.
  int arity;
  OperandTypes operands;
  int cost;  ///< Rough throughput cost, in additions.
};

const OpInfo& info(Op op);
/// The operation that the text form writes as a call of `name`.
std::optional<Op> function_named(std::string_view name);

constexpr bool is_comparison(Op op) { return op >= Op::Eq && op <= Op::Ge; }
constexpr bool is_math_function(Op op) { return op >= Op::Pow; }
/// Whether `op` may leave its operands after the first unevaluated.
constexpr bool is_lazy(Op op) { return op == Op::Select || op == Op::And || op == Op::Or; }

}  // namespace sdfuse::core
