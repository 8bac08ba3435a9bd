#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/target.h"
#include "api/algorithms/structure.h"

namespace sdfuse::core::arrays {

struct Lowered {
  /// Its arguments are the operands that are no scratch, then the scalars. The location of each node is that of its
  /// call: the function's name for a file, and the call's number, from 1, for a line.
  Program program;
  /// Sizes to tune for. They follow from the structure, so a plan does not depend on the sizes that came first.
  Sizes hints;
  /// For each call, the folding whose extents its loops have, if any.
  std::vector<std::optional<int>> foldings;
};

/// The values of `inner` that a graph serves.
enum class Inner : std::uint8_t {
  Any,
  One,  ///< Such a graph lacks that dimension, so its vector loops run along another.
};

/// Writes each call as loops of its own, and leaves fusion to the optimizer.
Lowered lower(const Structure& structure, Device device, Inner inner);

/// The number of the call that a node stems from, or 0.
inline int call_of(const Origin& origin) { return origin.location.line; }

/// The name of an operand's container.
std::string name_of(const Structure& structure, int operand);

}  // namespace sdfuse::core::arrays
