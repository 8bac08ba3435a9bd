#include "passes/schedule/cuda/memory.h"

#include <algorithm>

#include "graph/algebra.h"
#include "passes/tuning.h"

namespace sdfuse::core::cuda {

bool is_small(const Container& container) {
  return constant_bytes(container).value_or(INT64_MAX) <= tuning::kSmallBytes;
}

bool reads_device(const Expr& expr) {
  return expr.has_load() &&
         any_part(expr, [](const Expr& part) { return part.is(Op::Load) && part.container()->space != Space::Host; });
}

}  // namespace sdfuse::core::cuda
