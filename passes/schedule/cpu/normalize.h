#pragma once

#include "graph/names.h"

namespace sdfuse::core::cpu {

/// Removes what an earlier schedule decided (mappings, barriers, transfers), and copies into scalars the bounds that
/// their own map overwrites, so that later steps may evaluate bounds again.
Body normalized(const Body& body, NameSupply& names);

}  // namespace sdfuse::core::cpu
