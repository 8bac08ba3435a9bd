#pragma once

#include "passes/schedule/cpu/context.h"

namespace sdfuse::core::cpu {

/// Makes vector loops of a map without inner loops: splits off its boundaries, and gives reductions an accumulator per
/// lane. A map whose iterations may update the same element of an array stays sequential.
Body vectorized(const NodePtr& map, const Place& place, Context& context);

}  // namespace sdfuse::core::cpu
