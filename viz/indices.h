#pragma once

#include "graph/program.h"

namespace sdfuse::core::viz {

/// Takes the number off each index that has one only to differ from those of other loops: `k_3` becomes `k`.
/// Containers keep their names, by which remarks know them.
Program with_plain_indices(Program program);

}  // namespace sdfuse::core::viz
