#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/expr.h"

namespace sdfuse::core::lower {

/// The shape, strides and offsets that a source declares.
struct Layout {
  std::vector<Expr> shape;
  std::vector<Expr> strides;
  std::vector<Expr> offsets;
};

inline bool is_one(const Expr& expr) { return expr.as_int() == 1; }
Expr product_of(const std::vector<Expr>& factors);

std::vector<Expr> row_major_strides(const std::vector<Expr>& shape);
Layout dense_layout(const std::vector<Expr>& shape);
bool is_row_major(const Layout& layout);
bool runs_backwards(const Expr& stride);
/// A number that is larger for a dimension with a larger stride.
std::int64_t stride_rank(const Layout& layout, std::size_t dimension);
/// The elements of storage that the layout spans, if its strides other than 0 may give two elements one address.
std::optional<Expr> size_if_overlapping(const Layout& layout);

}  // namespace sdfuse::core::lower
