#pragma once

#include <vector>

#include "api/algorithms/function.h"
#include "graph/expr.h"

// What each function computes for one element.
namespace sdfuse::core::arrays {

struct Point {
  Type type = Type::F32;  ///< Of the output.
  Expr index;
  std::vector<Expr> inputs;
  std::vector<Expr> scalars;
};

inline Expr word(std::int64_t value) { return Expr::integer(value, Type::U32); }

/// For a function of Family::Map.
Expr element_of(Function function, const Point& point);

/// The bin of `x`, with `density` bins to a unit from `lo` on.
Expr bin_of(const Expr& x, const Expr& lo, const Expr& density, const Expr& bins);

}  // namespace sdfuse::core::arrays
