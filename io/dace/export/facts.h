#pragma once

#include <vector>

#include "graph/linear.h"
#include "graph/program.h"

namespace sdfuse::core::dace {

/// What is known about the signs of integers at one place in a program. DaCe's C++ truncates quotients, so the sign of
/// a dividend decides how a division can be written. A `false` means "not proved".
class Facts {
 public:
  /// From the assumptions and the extents of the arguments.
  explicit Facts(const Program& program);
  /// Adds the bounds of the loop's index.
  Facts inside(const Loop& loop) const;

  bool is_nonnegative(const Expr& expr) const;
  /// Whether DaCe's symbolic language, which serves shapes, ranges and transitions, can say the integer or condition.
  bool is_symbolic(const Expr& expr) const;

 private:
  void assume(const Expr& condition);
  void add(const Expr& nonnegative);
  bool proves(const LinearForm& form, int steps) const;
  std::vector<LinearForm> facts_about(const Expr& atom, int steps) const;

  std::vector<LinearForm> nonnegative_;
};

}  // namespace sdfuse::core::dace
