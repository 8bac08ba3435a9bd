#pragma once

#include "analysis/bounds/numeric.h"

namespace sdfuse::core::cuda {

/// Where 32 bits are enough for a program's index arithmetic.
class IndexRanges {
 public:
  explicit IndexRanges(const Program& program) : bounds_(program) {}

  /// Whether every index, subscript and offset in the kernel surely fits 32 bits, with room for a loop's last step.
  bool is_narrow(const Node& kernel) const;
  /// Whether the value surely lies between 0 and 2^30.
  bool is_small_count(const Expr& expr) const;

 private:
  bool fits(const Expr& expr) const;

  Bounds bounds_;
};

}  // namespace sdfuse::core::cuda
