#include "codegen/cuda/index_range.h"

#include <algorithm>
#include <cmath>

#include "analysis/solver.h"
#include "graph/traverse.h"
#include "passes/schedule/cuda/kernel.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core::cuda {
namespace {

constexpr double kAny = 1e19;  // Beyond every 64-bit integer.
constexpr double kNarrow = 1 << 30;
constexpr std::int64_t kMostNarrowStep = 1 << 19;

}  // namespace

IndexRanges::IndexRanges(const Program& program) {
  if (!program.assumptions.empty()) {
    Solver solver(program);
    for (const std::string& symbol : program.symbols) {
      const Range range = solver.range({}, Expr::variable(symbol));
      variables_[symbol] = {range.low ? static_cast<double>(*range.low) : -kAny,
                            range.high ? static_cast<double>(*range.high) : kAny};
    }
  }
  for_each_node(program.body, [&](const Node& node) {
    const auto* loop = node.as<Loop>();
    if (loop == nullptr) return;
    const Interval begin = interval_of(loop->begin);
    const Interval end = interval_of(loop->end);
    const Interval index = loop->step > 0 ? Interval{begin.low, std::max(begin.high, end.high - 1)}
                                          : Interval{std::min(begin.low, end.low + 1), begin.high};
    const auto [known, is_new] = variables_.try_emplace(loop->index, index);
    known->second = {std::min(known->second.low, index.low), std::max(known->second.high, index.high)};
  });
}

IndexRanges::Interval IndexRanges::interval_of(const Expr& expr) const {
  if (const auto value = expr.as_int()) return {static_cast<double>(*value), static_cast<double>(*value)};
  if (expr.is(Op::Variable) && variables_.contains(expr.name())) return variables_.at(expr.name());
  if (expr.has_load() || expr.operands().empty() || expr.is(Op::Cast)) return {-kAny, kAny};
  const Interval b = interval_of(expr.operands().back());
  if (expr.is(Op::Neg)) return {-b.high, -b.low};
  const Interval a = interval_of(expr.operand(expr.is(Op::Select) ? 1 : 0));
  const auto clamped = [](double low, double high) {
    return low <= -kAny || high >= kAny ? Interval{-kAny, kAny} : Interval{low, high};
  };
  const double magnitude = std::max(std::abs(a.low), std::abs(a.high));
  switch (expr.op()) {
    case Op::Add: return clamped(a.low + b.low, a.high + b.high);
    case Op::Sub: return clamped(a.low - b.high, a.high - b.low);
    case Op::Mul: {
      const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
      return clamped(low, high);
    }
    case Op::FloorDiv:
      if (b.low < 1) return {-magnitude, magnitude};
      return {std::floor(std::min(a.low / b.low, a.low / b.high)), std::max(a.high / b.low, a.high / b.high)};
    case Op::Mod: return {std::min(b.low, 0.0), std::max(b.high, 0.0)};
    case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Select: return {std::min(a.low, b.low), std::max(a.high, b.high)};
    default: return {-kAny, kAny};
  }
}

bool IndexRanges::fits(const Expr& expr) const {
  return !any_part(expr, [&](const Expr& part) {
    if (part.type() != Type::I64) return false;
    const Interval interval = interval_of(part);
    return interval.low < -kNarrow || interval.high > kNarrow;
  });
}

bool IndexRanges::is_small_count(const Expr& expr) const {
  const Interval interval = interval_of(expr);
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
