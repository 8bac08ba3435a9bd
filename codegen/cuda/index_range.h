#pragma once

#include <string>
#include <unordered_map>

#include "graph/program.h"

namespace sdfuse::core::cuda {

/// Bounds on a program's index arithmetic, from its constants and assumptions. Names must be unique.
class IndexRanges {
 public:
  explicit IndexRanges(const Program& program);

  /// Whether every index, subscript and offset in the kernel surely fits 32 bits, with room for a loop's last step.
  bool is_narrow(const Node& kernel) const;
  /// Whether the value surely lies between 0 and 2^30.
  bool is_small_count(const Expr& expr) const;

 private:
  struct Interval {
    double low;
    double high;
  };
  Interval interval_of(const Expr& expr) const;
  bool fits(const Expr& expr) const;

  std::unordered_map<std::string, Interval> variables_;
};

}  // namespace sdfuse::core::cuda
