#pragma once

#include <optional>

#include "analysis/solver/solver.h"

// Quotients and remainders of subscripts, as reshapes leave them.
namespace sdfuse::core {

/// `a / b`, if multiplying out shows that nothing is left over.
std::optional<Expr> exact_quotient(const Expr& a, const Expr& b);

/// A `//` or `%` in a subscript, less the digits that the facts take apart: `(i * N + j) // N` is `i` if `j` lies in
/// `0:N`. Anything else stays as it is.
Expr reduced_division(const Expr& expr, const Facts& facts, Solver& solver);

}  // namespace sdfuse::core
