#pragma once

#include <string>
#include <vector>

#include "analysis/bounds/signs.h"
#include "graph/traverse.h"

namespace sdfuse::core {

// Boxes of elements, as memlets state them. They may be too large or, where a bound is unknown, fall back on the
// extent.

/// From `first` to `last`, both included.
struct Span {
  Expr first;
  Expr last;

  bool operator==(const Span&) const = default;
};
using Subset = std::vector<Span>;

Span whole_extent(const Expr& extent);
Subset subset_of(const Expr& memlet, Use use);
/// Widens `box` to hold `more`, which is of the same container.
void widen(Subset& box, const Subset& more, const Container& container);
/// One end of a span over all iterations of the loop; nothing if that is unknown, or plainly beyond the extent.
Expr end_over(const Loop& loop, const Span& span, bool is_last, const Expr& extent, const Signs* signs = nullptr);

/// Such as `0:K` or `i + 1`.
std::string to_string(const Span& span);
/// Such as `[0:K, i + 1]`. Empty for a scalar.
std::string to_string(const Subset& subset);

}  // namespace sdfuse::core
