#pragma once

#include <optional>

#include "analysis/solver/solver.h"

// Quotients and remainders of subscripts, as reshapes leave them.
namespace sdfuse::core {

/// `dividend / divisor`, if the divisor is one product that divides each term.
std::optional<Expr> quotient_of_terms(const Expr& dividend, const Expr& divisor);

/// A `//` or `%` in a subscript, less the digits that the facts take apart: `(i * N + j) // N` is `i` if `j` lies in
/// `0:N`. Anything else stays as it is.
Expr reduced_division(const Expr& expr, const Facts& facts, Solver& solver);

}  // namespace sdfuse::core
