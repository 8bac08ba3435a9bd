#include "analysis/estimate/strides.h"

#include <algorithm>
#include <cmath>

#include "analysis/estimate/estimate.h"
#include "graph/algebra.h"
#include "graph/linear.h"

namespace sdfuse::core {
namespace {

// In a subscript's own units. Neighbours in a mesh tend to have numbers that are not far apart.
constexpr std::int64_t kIndirectSlope = 16;
constexpr std::int64_t kUnknownSlope = 64;

/// `irregular` gives the slope of a subscript that is not linear in the index. If it gives nothing, so does this.
template <typename Slope>
Expr stride_along(const Expr& memlet, const Loop& loop, const Slope& irregular) {
  Expr stride = Expr::integer(0);
  if (!mentions(memlet, loop.index)) return stride;
  const std::vector<Expr> strides = strides_of(*memlet.container());
  for (std::size_t d = 0; d < strides.size(); ++d) {
    const auto line = slope_in(memlet.operand(d), loop.index);
    const Expr slope = line ? line->slope : irregular(memlet.operand(d));
    if (!slope) return {};
    stride = stride + slope * strides[d];
  }
  return stride * loop.step;
}

}  // namespace

Expr element_offset(const Expr& memlet) {
  const std::vector<Expr> strides = strides_of(*memlet.container());
  Expr offset = Expr::integer(0);
  for (std::size_t d = 0; d < strides.size(); ++d) offset = offset + memlet.operand(d) * strides[d];
  return offset;
}

const Expr& fastest_subscript(const Expr& memlet) {
  const std::vector<Expr>& strides = memlet.container()->strides;
  const auto unit = std::ranges::find(strides, Expr::integer(1));
  return unit == strides.end() ? memlet.operands().back() : memlet.operand(unit - strides.begin());
}

std::optional<std::int64_t> constant_stride(const Expr& memlet, const Loop& loop) {
  const Expr stride = stride_along(memlet, loop, [](const Expr&) { return Expr(); });
  return stride ? stride.as_int() : std::nullopt;
}

double likely_stride(const Expr& memlet, const Loop& loop, const Estimate& estimate) {
  const Expr stride =
      stride_along(memlet, loop, [](const Expr& at) { return Expr::integer(at.has_load() ? kIndirectSlope : 1); });
  return std::abs(static_cast<double>(estimate.value(stride).value_or(kUnknownSlope)));
}

}  // namespace sdfuse::core
