#pragma once

#include <memory>

#include "analysis/solver/solver.h"

namespace sdfuse::core {

/// What the assumptions, the extents of the arguments and the loops around one place say of the signs of integers.
class Signs {
 public:
  explicit Signs(const Program& program) : solver_(std::make_shared<Solver>(program)) {}

  Signs inside(const Loop& loop) const;
  /// False means "not proved".
  bool is_nonnegative(const Expr& expr) const;

 private:
  std::shared_ptr<Solver> solver_;
  Facts facts_;
};

}  // namespace sdfuse::core
