#pragma once

#include "analysis/solver.h"

// Simplifying conditions and bounds by what is known to hold.
namespace sdfuse::core {

/// Drops the conjuncts that the facts imply; false if the condition cannot hold.
Expr simplify_condition(Solver& solver, const Facts& facts, const Expr& condition);

/// Drops the operands of a minimum or maximum that never decide it.
Expr simplify_extreme(Solver& solver, const Facts& facts, const Expr& bound);

/// Whether the expression may be evaluated anywhere and always gives one value: it loads only scalar inputs.
bool is_bound_like(const Expr& expr);

bool has_array_load(const Expr& expr);

}  // namespace sdfuse::core
