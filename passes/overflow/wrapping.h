#pragma once

#include <cstdint>

#include "analysis/bounds/numeric.h"

// Sums and products give the same bits in any arrangement. A comparison, a division or a minimum of them can tell
// whether they have wrapped around, so it gets them behind wrapping() where they may.
namespace sdfuse::core {

/// Where an expression stands.
enum class Position : std::uint8_t {
  Value,      ///< All arithmetic wraps.
  Condition,  ///< Of a branch or a while, or a subscript. Plain index arithmetic is promised not to.
  Bound,      ///< Nor does any under its minima and maxima.
};

/// Marks what may wrap in the expression, and drops the marks that nothing needs.
Expr with_wrapping_marked(const Expr& expr, Position position, const Bounds& bounds);
/// The same for a whole program, and for all that -D could turn into constants.
Program with_wrapping_marked(const Program& program);
/// Drops the marks on arithmetic with loads, which only the solver could mistake.
Expr without_marks_on_data(const Expr& expr);

/// Whether the expression depends on a loop's index.
bool mentions_index(const Expr& expr, const Bounds& bounds);

}  // namespace sdfuse::core
