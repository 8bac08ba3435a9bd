#include "codegen/cuda/index_printer.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/make.h"

namespace sdfuse::core::cuda {
namespace {

bool surely_fits(const KernelIndices& indices, const Bounds& bounds) {
  const auto holds = [&](const KernelIndices::Limit& limit) {
    long double product = limit.weight;
    for (const Expr& factor : limit.factors) {
      const Bounds::Limits values = bounds.of(factor);
      product *= std::max(std::abs(values.low), std::abs(values.high));
    }
    return product < 0x1p31L;
  };
  // Where a divisor is not positive, 32 bits would take a second way to divide.
  return std::ranges::all_of(indices.limits(), holds) &&
         std::ranges::all_of(indices.divisors(), [&](const auto& divisor) { return bounds.of(divisor.value).low > 0; });
}

}  // namespace

IndexPrinter::IndexPrinter(const Node& kernel, const Bounds& bounds, bool may_choose, const Identifiers& names,
                           ExprPrinter& exprs, HostValues& host, SupportLibrary& support)
    : indices_(kernel), names_(names), exprs_(exprs), support_(support) {
  if (indices_.can_be_narrow() && surely_fits(indices_, bounds)) {
    width_ = Width::Narrow;
  } else if (indices_.can_be_narrow() && indices_.multiplies() && may_choose) {
    width_ = Width::Chosen;
  }
  for (const auto& [value, role] : indices_.values()) named_[value] = host.name_of(value, role);
  for (const auto& [divisor, role] : indices_.divisors()) inverses_[divisor] = host.inverse_of(divisor);
}

std::string_view IndexPrinter::type() const {
  if (width_ == Width::Chosen) return "sdf_index";
  return width_ == Width::Narrow ? "int" : "int64_t";
}

std::string_view IndexPrinter::type_of(const Loop& loop) const {
  return indices_.is_bounded(index_of(loop)) ? type() : "int64_t";
}

std::optional<std::string> IndexPrinter::print(const Expr& expr) {
  if (expr.is(Op::Load)) return expr.operands().empty() ? std::nullopt : std::optional(print_access(expr));
  if (expr.type() != Type::I64) return std::nullopt;
  if (const auto named = named_.find(expr); named != named_.end()) return named->second;
  if (expr.is(Op::FloorDiv) || expr.is(Op::Mod)) return print_division(expr);
  if ((!expr.is(Op::Min) && !expr.is(Op::Max)) || !indices_.is_bounded(expr)) return std::nullopt;
  return call(expr.is(Op::Min) ? Helper::Min : Helper::Max, expr);
}

std::string IndexPrinter::call(Helper helper, const Expr& operation) {
  const std::string first = exprs_.index(operation.operand(0));
  return fmt::format("{}<{}>({}, {})", exprs_.helpers().use(helper), type(), first, exprs_.index(operation.operand(1)));
}

// An offset that depends on data fits all the same, and the cast lets the compiler compute it in 32 bits.
std::string IndexPrinter::print_access(const Expr& load) {
  const std::string offset = exprs_.index(nested_offset(load));
  const auto is_bounded = [&](const Expr& subscript) { return indices_.is_bounded(subscript); };
  if (width_ == Width::Wide || std::ranges::all_of(load.operands(), is_bounded))
    return fmt::format("{}[{}]", names_[load.name()], offset);
  return fmt::format("{}[{}({})]", names_[load.name()], type(), offset);
}

std::optional<std::string> IndexPrinter::print_division(const Expr& division) {
  const bool is_bounded = indices_.is_bounded(division);
  const Expr& divisor = division.operand(1);
  const auto inverse = inverses_.find(divisor);
  if (inverse == inverses_.end()) {
    if (!is_bounded || std::has_single_bit(static_cast<std::uint64_t>(divisor.as_int().value_or(0)))) return {};
    return call(division.is(Op::Mod) ? Helper::Mod : Helper::FloorDiv, division);
  }
  exprs_.helpers().use(Helper::FloorDiv);
  support_.use(division.is(Op::Mod) ? Support::Remainder : Support::Divide);
  const std::string dividend = is_bounded ? exprs_.index(division.operand(0)) : exprs_.value(division.operand(0));
  return fmt::format("sdf_{}<{}>({}, {}, {})", division.is(Op::Mod) ? "remainder" : "divide",
                     is_bounded ? type() : "int64_t", dividend, exprs_.index(divisor), inverse->second);
}

std::string IndexPrinter::quotient(const std::string& number, const Expr& count) {
  if (const auto constant = count.as_int()) return fmt::format("{} / {}", number, std::max<std::int64_t>(*constant, 1));
  support_.use(Support::Quotient);
  return fmt::format("sdf_quotient({}, {})", number, inverses_.at(count));
}

}  // namespace sdfuse::core::cuda
