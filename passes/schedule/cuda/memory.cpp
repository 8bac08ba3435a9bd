#include "passes/schedule/cuda/memory.h"

#include <algorithm>
#include "graph/algebra.h"
#include "passes/tuning.h"

namespace sdfuse::core::cuda {
namespace {

constexpr std::int64_t kHugeBytes = std::int64_t{1} << 40;

}  // namespace

std::optional<std::int64_t> constant_bytes(const Container& container) {
  std::int64_t bytes = size_of(container.type);
  for (const Expr& extent : container.shape) {
    const auto count = extent.as_int();
    if (!count || *count > kHugeBytes / bytes) return std::nullopt;
    bytes *= std::max<std::int64_t>(*count, 1);
  }
  return bytes;
}

bool is_small(const Container& container) {
  return constant_bytes(container).value_or(kHugeBytes) <= tuning::kSmallBytes;
}

bool reads_device(const Expr& expr) {
  return expr.has_load() &&
         any_part(expr, [](const Expr& part) { return part.is(Op::Load) && part.container()->space != Space::Host; });
}

}  // namespace sdfuse::core::cuda
