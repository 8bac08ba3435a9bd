#include "io/lower/layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/algebra.h"
#include "graph/container.h"
#include "graph/print.h"
#include "io/lower/limits.h"

namespace sdfuse::core::lower {
namespace {

constexpr std::int64_t kTypicalSize = 101;

bool is_size(const Expr& part) { return part.is(Op::Variable) || part.is(Op::Load); }

std::int64_t value_with(const Expr& expr, const std::function<std::int64_t(const Expr& size)>& value_of) {
  return transform(expr,
                   [&](const Expr& part) {
                     return is_size(part) ? converted(part.type(), Expr::integer(value_of(part))) : part;
                   })
      .as_int()
      .value_or(0);
}

/// The value when every size is large, which is enough to order the strides of one array.
std::int64_t typical_value(const Expr& stride) {
  return value_with(stride, [](const Expr&) { return kTypicalSize; });
}

bool has_power(const Expr& stride) {
  return any_part(stride, [](const Expr& part) { return part.is(Op::PowInt); });
}

std::vector<Expr> sizes_in(const std::vector<Expr>& exprs) {
  std::vector<Expr> sizes;
  for (const Expr& expr : exprs) {
    for_each_part(expr, [&](const Expr& part) {
      if (is_size(part) && std::ranges::count(sizes, part) == 0) sizes.push_back(part);
    });
  }
  return sizes;
}

/// Whether some stride stays within what the smaller ones span, if one size is large and the others are small.
bool overlaps_when_large(const Layout& layout, const Expr& large) {
  constexpr std::int64_t kSmallSize = 3;
  const auto value_of = [&](const Expr& size) { return size == large ? kTypicalSize : kSmallSize; };
  std::vector<std::pair<double, double>> dimensions;
  for (std::size_t d = 0; d < layout.shape.size(); ++d) {
    const auto stride = static_cast<double>(value_with(layout.strides[d], value_of));
    const auto extent = static_cast<double>(value_with(layout.shape[d], value_of));
    if (stride != 0 && extent > 1) dimensions.emplace_back(std::max(stride, -stride), extent);
  }
  std::ranges::sort(dimensions);
  double reach = 0;
  return std::ranges::any_of(dimensions, [&](const auto& dimension) {
    return dimension.first <= std::exchange(reach, reach + dimension.first * (dimension.second - 1));
  });
}

}  // namespace

Expr product_of(const std::vector<Expr>& factors) {
  return std::accumulate(factors.begin(), factors.end(), Expr::integer(1), std::multiplies{});
}

std::vector<Expr> row_major_strides(const std::vector<Expr>& shape) { return strides_of({.shape = shape}); }

Layout dense_layout(const std::vector<Expr>& shape) {
  return {shape, row_major_strides(shape), std::vector<Expr>(shape.size(), Expr::integer(0))};
}

bool is_row_major(const Layout& layout) {
  const std::vector<Expr> dense = row_major_strides(layout.shape);
  for (std::size_t d = 0; d < dense.size(); ++d) {
    if (layout.strides[d] != dense[d] && !is_one(layout.shape[d])) return false;
  }
  return true;
}

bool runs_backwards(const Expr& stride) { return !has_power(stride) && typical_value(stride) < 0; }

std::int64_t stride_rank(const Layout& layout, std::size_t dimension) {
  if (std::ranges::none_of(layout.strides, has_power)) return typical_value(layout.strides[dimension]);
  // `R ** (K - i)` has no typical value.
  const bool is_row_major = is_one(layout.strides.back());
  if (is_row_major == is_one(layout.strides.front())) refuse("an array with powers in its strides that is not dense");
  return is_row_major ? -static_cast<std::int64_t>(dimension) : static_cast<std::int64_t>(dimension);
}

std::optional<Expr> size_if_overlapping(const Layout& layout) {
  if (layout.shape.size() < 2 || is_row_major(layout) || std::ranges::any_of(layout.strides, has_power))
    return std::nullopt;
  // A stride with a size of its own was copied from another array, whose elements are distinct.
  std::vector<Expr> sizes = sizes_in(layout.shape);
  const auto is_foreign = [&](const Expr& size) { return std::ranges::count(sizes, size) == 0; };
  if (std::ranges::any_of(sizes_in(layout.strides), is_foreign)) return std::nullopt;
  sizes.push_back(Expr::integer(0));  // None of them is large.
  if (std::ranges::none_of(sizes, [&](const Expr& size) { return overlaps_when_large(layout, size); }))
    return std::nullopt;
  if (std::ranges::any_of(layout.strides, runs_backwards)) refuse("an array with overlapping and negative strides");
  Expr size = Expr::integer(1);
  for (std::size_t d = 0; d < layout.shape.size(); ++d) size = size + (layout.shape[d] - 1) * layout.strides[d];
  return size;
}

}  // namespace sdfuse::core::lower
