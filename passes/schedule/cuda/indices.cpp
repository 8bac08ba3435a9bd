#include "passes/schedule/cuda/indices.h"

#include <algorithm>
#include <cmath>

#include "graph/extremes.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "graph/traverse.h"
#include "passes/schedule/cuda/kernel.h"

namespace sdfuse::core::cuda {
namespace {

constexpr double kNarrowEnd = 0x1p31;

template <typename Sum>
Sum sum_of(Sum a, const Sum& b) {
  for (const auto& [monomial, coefficient] : b) a[monomial] += coefficient;
  return a;
}

template <typename Sum>
Sum larger_of(Sum a, const Sum& b) {
  for (const auto& [monomial, coefficient] : b) a[monomial] = std::max(a[monomial], coefficient);
  return a;
}

template <typename Sum>
Sum product_of(const Sum& a, const Sum& b) {
  Sum result;
  for (const auto& [left, x] : a) {
    for (const auto& [right, y] : b) {
      auto monomial = sum_of(left, right);
      std::erase_if(monomial, [](const auto& power) { return power.second == 0; });
      result[monomial] += x * y;
    }
  }
  return result;
}

void add_once(std::vector<KernelIndices::Named>& known, const Expr& value, const std::string& role) {
  if (std::ranges::find(known, value, &KernelIndices::Named::value) == known.end()) known.push_back({value, role});
}

bool loads_from_device(const Expr& expr) {
  return any_part(expr, [](const Expr& part) {
    return part.is(Op::Load) && (part.container()->space != Space::Host || !part.container()->is_scalar());
  });
}

}  // namespace

Expr nested_offset(const Expr& load) {
  const auto times = [](const Expr& a, const Expr& b) {
    if (a.as_int() == 0 || b.as_int() == 1) return a;
    if (a.as_int() == 1) return b;
    return a.as_int() && b.as_int() ? a * b : Expr::make(Op::Mul, {a, b});
  };
  const auto plus = [](const Expr& a, const Expr& b) {
    if (a.as_int() == 0 || b.as_int() == 0) return a.as_int() == 0 ? b : a;
    return a.as_int() && b.as_int() ? a + b : Expr::make(Op::Add, {a, b});
  };
  const Container& array = *load.container();
  Expr offset = Expr::integer(0);
  for (std::size_t d = 0; d < array.rank(); ++d) {
    offset = array.strides.empty() ? plus(times(offset, array.shape[d]), load.operand(d))
                                   : plus(offset, times(load.operand(d), array.strides[d]));
  }
  return offset;
}

bool deserves_name(const Expr& value) {
  const bool is_shifted = (value.is(Op::Add) || value.is(Op::Sub)) && value.size() == 3 &&
                          std::abs(static_cast<double>(value.operand(1).as_int().value_or(INT64_MAX))) < kNarrowEnd / 2;
  return value.size() > 1 && !is_shifted;
}

KernelIndices::KernelIndices(const Node& kernel) : can_be_narrow_(extents_for_updates(kernel).empty()) {
  const auto* pack = kernel.as<Pack>();
  for (std::size_t n = 0; n < (pack != nullptr ? pack->members.nodes.size() : 1); ++n) {
    const Node& member = pack != nullptr ? *pack->members.nodes[n] : kernel;
    const std::vector<const Loop*> grid = perfect_nest(*member.as<Loop>(), is_grid_map);
    for (std::size_t d = 1; d < grid.size(); ++d) {
      const Expr count = trip_count(*grid[d]);
      bound(count, stem_of(grid[d]->index) + "_count");
      if (!count.as_int()) add_once(divisors_, count, stem_of(grid[d]->index) + "_count");
    }
    visit(member);
  }
}

void KernelIndices::visit(const Node& node) {
  if (const auto* loop = node.as<Loop>()) {
    visit_loop(*loop);
  } else {
    for_each_expr(node, [&](const Expr& expr, Use) { scan(expr); });
  }
  for (const Body* body : bodies_of(node)) {
    for (const NodePtr& inner : body->nodes) visit(*inner);
  }
}

void KernelIndices::visit_loop(const Loop& loop) {
  const std::string stem = stem_of(loop.index);
  std::optional<Magnitude> index = bound(loop.begin, stem + "_begin");
  if (trip_count(loop).as_int() != 1 || loop.mapping.level == Mapping::Level::Block || breaks_out(loop.body)) {
    // The host alone needs the end of a grid.
    const bool is_unused =
        loop.mapping.level == Mapping::Level::Grid && is_on_host(loop.end) && deserves_name(loop.end);
    const std::optional<Magnitude> end = is_unused ? power_of(loop.end) : bound(loop.end, stem + "_end");
    const double last_step = std::abs(static_cast<double>(loop.step)) * std::max(loop.mapping.width, 1);
    index = index && end ? std::optional(sum_of(larger_of(*index, *end), {{{}, last_step}})) : std::nullopt;
  }
  const auto twin = indices_.find(loop.index);
  if (twin != indices_.end() && twin->second.has_value() != index.has_value()) can_be_narrow_ = false;
  indices_[loop.index] = index;
  if (!index) return;
  // A thread's first index is its number times the step.
  require(product_of(*index, {{{}, 2.0}}));
  bounded_.insert(index_of(loop));
}

void KernelIndices::visit_access(const Expr& load) {
  const Container& array = *load.container();
  if (array.is_scalar()) return;
  // Whatever the subscripts are, an access that runs lies within the array.
  Magnitude span;
  Magnitude elements = {{{}, 1.0}};
  for (std::size_t d = 0; d < array.rank(); ++d) {
    bound(load.operand(d), stem_of(array.name) + "_at");
    if (array.strides.empty()) {
      if (d > 0) bound(array.shape[d], stem_of(array.name) + "_extent");
      span = elements = product_of(elements, power_of(array.shape[d]));
    } else {
      bound(array.strides[d], stem_of(array.name) + "_stride");
      span = sum_of(span, product_of(power_of(array.shape[d]), power_of(array.strides[d])));
    }
  }
  require(span);
  multiplies_ = multiplies_ || (array.rank() > 1 && array.space != Space::Private);
}

// Arithmetic on data is printed in 64 bits, so only the subscripts, tests and divisions in it matter.
void KernelIndices::scan(const Expr& value) {
  if (value.is(Op::Load)) return visit_access(value);
  const bool has_integers = !value.operands().empty() && value.operand(0).type() == Type::I64;
  if (has_integers && (value.is(Op::FloorDiv) || value.is(Op::Mod))) {
    bound(value, "quotient");
  } else if (has_integers && is_comparison(value.op()) && !loads_from_device(value) &&
             !(value.has_load() && is_on_host(value))) {
    bound(value.operand(0), role_beside(value.operand(1), "limit"));
    bound(value.operand(1), role_beside(value.operand(0), "limit"));
  } else {
    for (const Expr& operand : value.operands()) scan(operand);
  }
}

// A size is named after the index that it meets.
std::string KernelIndices::role_beside(const Expr& partner, const std::string& role) const {
  std::string named;
  for_each_part(partner, [&](const Expr& part) {
    if (named.empty() && part.is(Op::Variable) && indices_.contains(part.name())) named = stem_of(part.name()) + "_";
  });
  return named + role;
}

bool KernelIndices::is_on_host(const Expr& expr) const {
  return !loads_from_device(expr) && !any_part(expr, [&](const Expr& part) {
    return is_float(part.type()) || (part.is(Op::Variable) && indices_.contains(part.name()));
  });
}

std::optional<KernelIndices::Magnitude> KernelIndices::bound(const Expr& index, const std::string& role) {
  if (index.is(Op::Constant) && std::abs(static_cast<double>(*index.as_int())) > kNarrowEnd) return std::nullopt;
  std::optional<Magnitude> magnitude = is_on_host(index) ? bound_on_host(index, role) : bound_operation(index, role);
  if (!magnitude) return magnitude;
  require(*magnitude);
  bounded_.insert(index);
  return magnitude;
}

KernelIndices::Magnitude KernelIndices::bound_on_host(const Expr& value, const std::string& role) {
  if (deserves_name(value)) {
    add_once(values_, value, role);
  } else if (!value.operands().empty()) {
    return sum_of(bound_on_host(value.operand(0), role), power_of(value.operand(1)));
  } else if (!value.is(Op::Constant)) {
    leaves_.insert(value.name());
  }
  return power_of(value);
}

// What has no bound is an int64_t in the generated code, so all arithmetic on it has 64 bits too.
std::optional<KernelIndices::Magnitude> KernelIndices::bound_operation(const Expr& index, const std::string& role) {
  if (index.is(Op::Variable)) return indices_.at(index.name());
  if (index.is(Op::FloorDiv) || index.is(Op::Mod)) return bound_division(index);
  const bool is_bitwise = index.op() >= Op::BitNot && index.op() <= Op::BitXor;
  const bool is_choice = index.is(Op::Select) || index.is(Op::Min) || index.is(Op::Max);
  if (limited_operand(index) || !(is_ring_operation(index) || is_bitwise || is_choice)) {
    scan(index);
    return std::nullopt;
  }
  if (index.is(Op::Select)) scan(index.operand(0));
  const Expr& left = index.operand(index.is(Op::Select) ? 1 : 0);
  const Expr& right = index.operands().back();
  const auto part = [&](const Expr& own, const Expr& other) {
    return bound(own,
                 is_choice || !is_on_host(own) ? role : role_beside(other, index.is(Op::Mul) ? "stride" : "offset"));
  };
  const std::optional<Magnitude> a = part(left, right);
  const std::optional<Magnitude> b = index.operands().size() == 1 ? Magnitude() : part(right, left);
  if (!a || !b) return std::nullopt;
  if (is_choice) return larger_of(*a, *b);
  if (is_bitwise) return sum_of(product_of(larger_of(*a, *b), {{{}, 2.0}}), {{{}, 1.0}});
  if (!index.is(Op::Mul)) return sum_of(*a, *b);
  multiplies_ = multiplies_ || !(index.operand(0).as_int() || index.operand(1).as_int());
  return product_of(*a, *b);
}

std::optional<KernelIndices::Magnitude> KernelIndices::bound_division(const Expr& division) {
  const Expr& divisor = division.operand(1);
  const bool is_known = is_on_host(divisor) && !divisor.as_int();
  std::optional<Magnitude> a;
  if (loads_from_device(division.operand(0))) {
    scan(division.operand(0));
  } else {
    a = bound(division.operand(0), "dividend");
  }
  std::optional<Magnitude> b = bound(divisor, role_beside(division.operand(0), "divisor"));
  if (is_known) add_once(divisors_, divisor, "divisor");
  if (!a || !b) return std::nullopt;
  multiplies_ = true;
  if (division.is(Op::Mod)) return b;
  return sum_of(is_known || divisor.as_int() > 0 ? product_of(*a, power_of(divisor, -1)) : *a, {{{}, 1.0}});
}

KernelIndices::Magnitude KernelIndices::power_of(const Expr& factor, int exponent) {
  if (const auto constant = factor.as_int())
    return {{{}, std::pow(std::abs(static_cast<double>(*constant)), exponent)}};
  const auto position = static_cast<std::size_t>(std::ranges::find(factors_, factor) - factors_.begin());
  if (position == factors_.size()) factors_.push_back(factor);
  return {{{{position, exponent}}, 1.0}};
}

// Each term gets an equal share of the range. A divisor is at least 1, so it can be left out.
void KernelIndices::require(const Magnitude& magnitude) {
  for (const auto& [monomial, coefficient] : magnitude) {
    Limit limit{.weight = std::ceil(coefficient * static_cast<double>(magnitude.size()))};
    for (const auto& [factor, exponent] : monomial) {
      limit.factors.insert(limit.factors.end(), std::max(exponent, 0), factors_[factor]);
    }
    can_be_narrow_ = can_be_narrow_ && limit.weight < kNarrowEnd;
    if (limit.factors.empty()) continue;
    const auto known = std::ranges::find(limits_, limit.factors, &Limit::factors);
    if (known == limits_.end()) {
      limits_.push_back(std::move(limit));
    } else {
      known->weight = std::max(known->weight, limit.weight);
    }
  }
}

}  // namespace sdfuse::core::cuda
