#pragma once

#include <cstdint>
#include <optional>

#include "analysis/estimate/estimate.h"
#include "graph/node.h"

namespace sdfuse::core {

// How far apart in memory accesses lie, in elements.

/// From the container's first element.
Expr element_offset(const Expr& memlet);
/// The subscript along which neighbouring elements lie.
const Expr& fastest_subscript(const Expr& memlet);

/// Between two successive iterations of `loop`, if that is a constant.
std::optional<std::int64_t> constant_stride(const Expr& memlet, const Loop& loop);
/// The likely distance, without its sign.
double likely_stride(const Expr& memlet, const Loop& loop, const Estimate& estimate);

}  // namespace sdfuse::core
