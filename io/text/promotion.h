#pragma once

#include <vector>

#include "graph/expr.h"

// NumPy 2's typing rules, made explicit as casts. Nothing here simplifies, except that literals change type in place.
namespace sdfuse::core {

struct Operand {
  Expr expr;
  /// A Python number: it takes the type of what it is combined with, if that is of its kind or a higher one.
  bool weak = false;
  /// Of a complex number, whose real part is `expr`. Only the DaCe import makes these; the functions here refuse them.
  Expr imaginary;
};

/// Throws Error for a complex number.
void require_real(const Operand& operand);

/// Applies `op` after converting the operands to the type it works in. Bools count as i64 in arithmetic, integers as
/// f64 in Div and in float functions, and conditions are tested against zero. PowInt with a float exponent is Pow.
Operand promoted(Op op, std::vector<Operand> operands);

/// The operand as a `type`, as an assignment converts it.
Expr coerced(Type type, const Operand& operand);
/// The operand as an i64. Throws Error for a float.
Expr as_index(const Operand& operand);

}  // namespace sdfuse::core
