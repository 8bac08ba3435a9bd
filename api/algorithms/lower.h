#pragma once

#include <string>

#include "analysis/machine.h"
#include "api/algorithms/structure.h"

namespace sdfuse::core::arrays {

struct Lowered {
  /// Its arguments are the operands that are no scratch, then the scalars. The location of each node is that of its
  /// call: the function's name for a file, and the call's number, from 1, for a line.
  Program program;
  /// Sizes to tune for. They follow from the structure, so a plan does not depend on the sizes that came first.
  Sizes hints;
};

/// Writes each call as loops of its own, and leaves fusion to the optimizer.
Lowered lower(const Structure& structure, Device device);

/// The name of an operand's container.
std::string name_of(const Structure& structure, int operand);

}  // namespace sdfuse::core::arrays
