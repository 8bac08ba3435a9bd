#pragma once

#include <cstdint>

#include "graph/expr.h"

// Rewrites take I64 arithmetic for that of the integers. Two spellings keep this true where values are extreme.
namespace sdfuse::core {

/// Far beyond any index, and far from overflow. It is odd so that no program holds it by chance.
constexpr std::int64_t kIndexLimit = (std::int64_t{1} << 54) + 1;

/// `max(min(value, kIndexLimit), -kIndexLimit)`. It compares with an index as `value` does, and has room for
/// arithmetic. The algebra keeps it whole, and the solver takes it for `value`.
Expr limited(const Expr& value);
/// The `value` of such an expression, or nothing.
Expr limited_operand(const Expr& expr);
bool has_limit(const Expr& expr);
/// Whether the bound follows a limit upward, or else downward, without end.
bool follows_limit(const Expr& bound, bool upward);

/// `i64(u64(value))`: the same value, behind a cast that nothing looks through. It marks arithmetic that may wrap.
Expr wrapping(const Expr& value);
/// The `value` of such an expression, or nothing.
Expr wrapping_operand(const Expr& expr);
/// Whether the expression is an I64 sum, difference, product or negation.
bool is_ring_operation(const Expr& expr);
/// The value of a scalar, to stand in place of a load of it. Its arithmetic was over when it was stored.
Expr as_stored(const Expr& value);

}  // namespace sdfuse::core
