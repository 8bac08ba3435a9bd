#pragma once

#include <cstdint>

#include "graph/expr.h"

namespace sdfuse::core {

/// Counts a program's parts against graph/limits.h, and throws Error at the first one too many. A reader counts as it
/// goes, so that it stops before the memory is spent.
class Tally {
 public:
  /// A node or a declaration.
  void add_node();
  void add(const Expr& expr);

 private:
  int nodes_ = 0;
  std::int64_t operations_ = 0;
};

}  // namespace sdfuse::core
