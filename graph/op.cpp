#include "graph/op.h"

#include <array>

namespace sdfuse::core {
namespace {

using enum OperandTypes;

constexpr auto kOps = std::to_array<OpInfo>({
    {Op::Constant, "", 0, Any, 0},
    {Op::Variable, "", 0, Any, 0},
    {Op::Load, "", 0, Any, 1},
    {Op::Cast, "", 1, Any, 1},
    {Op::Select, "if", 3, Any, 1},
    {Op::Not, "not", 1, Bool, 1},
    {Op::And, "and", 2, Bool, 1},
    {Op::Or, "or", 2, Bool, 1},
    {Op::Eq, "==", 2, Any, 1},
    {Op::Ne, "!=", 2, Any, 1},
    {Op::Lt, "<", 2, Any, 1},
    {Op::Le, "<=", 2, Any, 1},
    {Op::Gt, ">", 2, Any, 1},
    {Op::Ge, ">=", 2, Any, 1},
    {Op::Neg, "-", 1, Number, 1},
    {Op::Abs, "abs", 1, Number, 1},
    {Op::Add, "+", 2, Number, 1},
    {Op::Sub, "-", 2, Number, 1},
    {Op::Mul, "*", 2, Number, 1},
    {Op::Div, "/", 2, Float, 8},
    {Op::FloorDiv, "//", 2, Number, 8},
    {Op::Mod, "%", 2, Number, 8},
    {Op::PowInt, "**", 2, Number, 3},
    {Op::Min, "min", 2, Number, 1},
    {Op::Max, "max", 2, Number, 1},
    {Op::FMin, "fmin", 2, Float, 3},
    {Op::FMax, "fmax", 2, Float, 3},
    {Op::BitNot, "~", 1, Integer, 1},
    {Op::BitAnd, "&", 2, IntegerOrBool, 1},
    {Op::BitOr, "|", 2, IntegerOrBool, 1},
    {Op::BitXor, "^", 2, IntegerOrBool, 1},
    {Op::Shl, "<<", 2, Integer, 1},
    {Op::Shr, ">>", 2, Integer, 1},
    {Op::Sqrt, "sqrt", 1, Float, 12},
    {Op::Floor, "floor", 1, Float, 1},
    {Op::Ceil, "ceil", 1, Float, 1},
    {Op::Trunc, "trunc", 1, Float, 1},
    {Op::Round, "round", 1, Float, 1},
    {Op::CopySign, "copysign", 2, Float, 1},
    {Op::Fmod, "fmod", 2, Float, 30},
    {Op::Pow, "pow", 2, Float, 80},
    {Op::Exp, "exp", 1, Float, 25},
    {Op::Exp2, "exp2", 1, Float, 25},
    {Op::Expm1, "expm1", 1, Float, 25},
    {Op::Log, "log", 1, Float, 25},
    {Op::Log2, "log2", 1, Float, 25},
    {Op::Log10, "log10", 1, Float, 25},
    {Op::Log1p, "log1p", 1, Float, 25},
    {Op::Cbrt, "cbrt", 1, Float, 40},
    {Op::Hypot, "hypot", 2, Float, 40},
    {Op::Erf, "erf", 1, Float, 40},
    {Op::Erfc, "erfc", 1, Float, 40},
    {Op::Gamma, "tgamma", 1, Float, 120},
    {Op::LogGamma, "lgamma", 1, Float, 60},
    {Op::Sin, "sin", 1, Float, 40},
    {Op::Cos, "cos", 1, Float, 40},
    {Op::Tan, "tan", 1, Float, 40},
    {Op::Asin, "asin", 1, Float, 40},
    {Op::Acos, "acos", 1, Float, 40},
    {Op::Atan, "atan", 1, Float, 40},
    {Op::Atan2, "atan2", 2, Float, 40},
    {Op::Sinh, "sinh", 1, Float, 40},
    {Op::Cosh, "cosh", 1, Float, 40},
    {Op::Tanh, "tanh", 1, Float, 40},
    {Op::Asinh, "asinh", 1, Float, 40},
    {Op::Acosh, "acosh", 1, Float, 40},
    {Op::Atanh, "atanh", 1, Float, 40},
});

constexpr bool listed_in_order() {
  for (std::size_t i = 0; i < kOps.size(); ++i) {
    if (static_cast<std::size_t>(kOps[i].op) != i) return false;
  }
  return kOps.back().op == Op::Atanh;
}
static_assert(listed_in_order());

}  // namespace

const OpInfo& info(Op op) { return kOps[static_cast<std::size_t>(op)]; }

std::optional<Op> function_named(std::string_view name) {
  if (name.empty() || name.front() < 'a' || name.front() > 'z') return std::nullopt;
  for (const OpInfo& entry : kOps) {
    if (entry.op >= Op::Abs && entry.spelling == name) return entry.op;
  }
  return std::nullopt;
}

}  // namespace sdfuse::core
