#include "codegen/cuda/index_range.h"

#include <algorithm>
#include <cmath>

#include "graph/traverse.h"
#include "passes/schedule/cuda/kernel.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core::cuda {
namespace {

constexpr double kNarrow = 1 << 30;
constexpr std::int64_t kMostNarrowStep = 1 << 19;

}  // namespace

bool IndexRanges::fits(const Expr& expr) const {
  return !any_part(expr, [&](const Expr& part) {
    if (part.type() != Type::I64) return false;
    const Bounds::Limits interval = bounds_.of(part);
    return interval.low < -kNarrow || interval.high > kNarrow;
  });
}

bool IndexRanges::is_small_count(const Expr& expr) const {
  const Bounds::Limits interval = bounds_.of(expr);
  return interval.low >= 0 && interval.high <= kNarrow;
}

bool IndexRanges::is_narrow(const Node& kernel) const {
  if (!std::ranges::all_of(extents_for_updates(kernel), [&](const Expr& extent) { return fits(extent); })) return false;
  return !any_node(kernel, [&](const Node& node) {
    const auto* loop = node.as<Loop>();
    bool narrow = loop == nullptr || (fits(loop->begin) && fits(loop->end) && std::abs(loop->step) <= kMostNarrowStep);
    for_each_expr(node, [&](const Expr& expr, Use) {
      for_each_part(expr, [&](const Expr& part) {
        if (!narrow || part.is(Op::Constant)) return;
        if (!part.is(Op::Load)) {
          narrow = part.has_load() || fits(part);
          return;
        }
        const auto all_fit = [&](const std::vector<Expr>& exprs) {
          return std::ranges::all_of(exprs, [&](const Expr& each) { return fits(each); });
        };
        narrow =
            all_fit(part.operands()) && all_fit(strides_of(*part.container())) && fits(element_span(*part.container()));
      });
    });
    return !narrow;
  });
}

}  // namespace sdfuse::core::cuda
