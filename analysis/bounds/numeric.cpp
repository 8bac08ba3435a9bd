#include "analysis/bounds/numeric.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "analysis/solver/solver.h"
#include "graph/extremes.h"
#include "graph/linear.h"
#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

using Values = Bounds::Limits;

static_assert(std::numeric_limits<long double>::digits >= 64);

constexpr std::int64_t kLargestSize = std::int64_t{1} << 47;
constexpr long double kLargestModerate = 0x1p52L;
constexpr long double kMostIterations = 0x1p40L;  // Of a loop with long steps.
constexpr long double kLargestScale = 0x1p16L;    // Of a constant factor that leaves a size a size.
constexpr int kMostSurveys = 6;

constexpr Values kAnyInteger{-0x1p63L, 0x1p63L - 1};
constexpr Values kAnySize{-kLargestSize, kLargestSize};

long double magnitude_of(const Values& a) { return std::max(std::abs(a.low), std::abs(a.high)); }
bool is_moderate_limits(const Values& a) { return magnitude_of(a) <= kLargestModerate; }
Values hull_of(const Values& a, const Values& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.wraps || b.wraps};
}

Values range_of_type(Type type) {
  if (type == Type::Bool) return {0, 1};
  if (is_float(type) || size_of(type) == 8) return kAnyInteger;
  return {static_cast<long double>(Value::lowest(type).as_int()),
          static_cast<long double>(Value::highest(type).as_int())};
}

Values ring_result(Op op, const Values& a, const Values& b) {
  Values result{-b.high, -b.low};
  if (op == Op::Add) result = {a.low + b.low, a.high + b.high};
  if (op == Op::Sub) result = {a.low - b.high, a.high - b.low};
  if (op == Op::Mul) {
    const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    result = {low, high};
  }
  const bool wraps = a.wraps || b.wraps || result.low < kAnyInteger.low || result.high > kAnyInteger.high;
  return wraps ? Values{kAnyInteger.low, kAnyInteger.high, true} : result;
}

Values other_result(Op op, const Values& a, const Values& b) {
  switch (op) {
    case Op::FloorDiv:
      if (b.low < 1) return a.low == kAnyInteger.low ? kAnyInteger : Values{-magnitude_of(a), magnitude_of(a)};
      return {std::floor(std::min(a.low / b.low, a.low / b.high)),
              std::floor(std::max(a.high / b.low, a.high / b.high))};
    case Op::Mod: return {std::min(b.low, 0.0L), std::max(b.high, 0.0L)};
    case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Abs: return a.low == kAnyInteger.low ? kAnyInteger : Values{0, magnitude_of(a)};
    case Op::Shr: return {std::min(a.low, 0.0L), std::max(a.high, 0.0L)};
    case Op::BitAnd: return b.low >= 0 ? Values{0, b.high} : kAnyInteger;
    default: return kAnyInteger;
  }
}

// In a product that counts elements or iterations, a factor is a size or a short constant.
bool can_count_elements(const Expr& factor, const Values& values) {
  return factor.is(Op::Constant) ? magnitude_of(values) <= kLargestScale
                                 : !factor.has_load() && is_moderate_limits(values);
}

// The symbols that an extent or a stride grows with. In `last - first` both may be anything.
void note_sizes(const Expr& size, std::unordered_set<std::string>& sizes) {
  const LinearForm form = LinearForm::of(size);
  if (std::ranges::any_of(form.terms, [](const LinearForm::Term& term) { return term.coefficient < 0; })) return;
  for (const auto& [atom, coefficient] : form.terms) {
    for (const Expr& factor : flatten(Op::Mul, atom)) {
      if (factor.is(Op::Variable)) sizes.insert(factor.name());
      if (factor.is(Op::FloorDiv) && factor.operand(1).as_int() <= kLargestScale && factor.operand(1).as_int() > 0) {
        note_sizes(factor.operand(0), sizes);
      }
    }
  }
}

bool mentions_any(const Expr& expr, const std::unordered_set<std::string>& names) {
  return any_part(expr, [&](const Expr& part) {
    return (part.is(Op::Variable) || part.is(Op::Load)) && names.contains(part.name());
  });
}

}  // namespace

Bounds::Bounds(const Program& program) {
  Names sizes;
  const auto note = [&](const ContainerPtr& container) {
    for (const Expr& extent : container->shape) note_sizes(extent, sizes);
    for (const Expr& stride : container->strides) note_sizes(stride, sizes);
  };
  std::ranges::for_each(program.arguments, note);
  for_each_local(program.body, note);

  Program known{.assumptions = program.assumptions, .arguments = program.arguments};
  for (const std::string& symbol : program.symbols) {
    if (!sizes.contains(symbol)) continue;
    known.assumptions.push_back(at_most(Expr::variable(symbol), Expr::integer(kLargestSize)));
    known.assumptions.push_back(at_least(Expr::variable(symbol), Expr::integer(-kLargestSize)));
  }
  Solver solver(known);
  for (const std::string& symbol : program.symbols) {
    const Range range = solver.range({}, Expr::variable(symbol));
    Values& values = symbols_[symbol] = sizes.contains(symbol) ? kAnySize : kAnyInteger;
    if (range.low) values.low = static_cast<long double>(*range.low);
    if (range.high) values.high = static_cast<long double>(*range.high);
  }
  survey(program.body);
}

// A transient holds any of the values that are assigned to it. One that still grows in the second walk feeds itself.
void Bounds::survey(const Body& body) {
  indices_.clear();
  transients_.clear();
  knows_transients_ = true;
  for (int walk = 0; learn(body, walk == 0); ++walk) knows_transients_ = walk < kMostSurveys;
}

bool Bounds::learn(const Body& body, bool may_grow) {
  bool has_grown = false;
  for_each_node(body, [&](const Node& node) {
    if (const auto* loop = node.as<Loop>()) {
      const Values index = index_limits(*loop);
      Values& known = indices_.try_emplace(loop->index, index).first->second;
      known = hull_of(known, index);
    }
    const auto* tasklet = node.as<Tasklet>();
    for_each_expr(node, [&](const Expr& target, Use use) {
      if (!writes(use) || target.type() != Type::I64 || target.container()->is_argument() || !knows_transients_) return;
      const Values stored = tasklet != nullptr && use == Use::Write ? of(tasklet->value) : kAnyInteger;
      Values& known = transients_[target.name()];
      if (stored.low >= known.low && stored.high <= known.high) return;
      known = may_grow ? hull_of(known, {stored.low, stored.high}) : kAnyInteger;
      has_grown = true;
    });
  });
  return has_grown;
}

bool Bounds::is_moderate(const Expr& expr) const { return is_moderate_limits(limits_of(expr, true)); }

bool Bounds::has_moderate_index(const Loop& loop) const { return is_moderate_limits(index_limits(loop)); }

Bounds::Limits Bounds::index_limits(const Loop& loop) const {
  const Values begin = limits_of(loop.begin, true);
  const Values end = limits_of(loop.end, true);
  const long double reach = std::max<long double>(kLargestSize, kMostIterations * std::abs(loop.step));
  Values index = loop.step > 0 ? Values{begin.low, std::min(end.high - 1, begin.high + reach)}
                               : Values{std::max(end.low + 1, begin.low - reach), begin.high};
  // A subscript such as `2 * i + 402` can be in bounds modulo 2^64, as what is left of `2 * (i - first)`.
  const bool can_be_small = index.low <= kAnySize.high && index.high >= kAnySize.low;
  if (Names copies{loop.index}; !is_moderate_limits(index) && can_be_small && subscripts_array(loop.body, copies)) {
    index = {std::max(index.low, kAnySize.low), std::min(index.high, kAnySize.high)};
  }
  return index.low <= index.high ? index : Values{};
}

// Whether one of `copies`, which are an index and the scalars that move with it, is a subscript where no test of them
// protects the access. Since that is in bounds, the index is no larger than an array.
bool Bounds::subscripts_array(const Body& body, Names& copies) const {
  return std::ranges::any_of(body.nodes, [&](const NodePtr& node) {
    bool found = false;
    for_each_expr(*node, [&](const Expr& expr, Use) { found = found || subscripts_array(expr, copies); });
    if (found) return true;
    if (const auto* tasklet = node->as<Tasklet>(); tasklet != nullptr && tasklet->target.operands().empty()) {
      if (moves_with(tasklet->value, copies)) copies.insert(tasklet->target.name());
    }
    const auto* branch = node->as<Branch>();
    return (branch == nullptr || !mentions_any(branch->condition, copies)) &&
           std::ranges::any_of(bodies_of(*node), [&](const Body* inner) { return subscripts_array(*inner, copies); });
  });
}

bool Bounds::subscripts_array(const Expr& expr, const Names& copies) const {
  if (!expr.has_load()) return false;
  if (is_lazy(expr.op()) && mentions_any(expr.operand(0), copies)) return subscripts_array(expr.operand(0), copies);
  return std::ranges::any_of(expr.operands(), [&](const Expr& operand) {
    return (expr.is(Op::Load) && moves_with(operand, copies)) || subscripts_array(operand, copies);
  });
}

// Whether the expression is a multiple of one of the names, plus something moderate.
bool Bounds::moves_with(const Expr& expr, const Names& copies) const {
  if (expr.type() != Type::I64 || !mentions_any(expr, copies)) return false;
  LinearForm rest = LinearForm::of(expr);
  const auto moving = std::erase_if(rest.terms, [&](const LinearForm::Term& term) {
    return (term.atom.is(Op::Variable) || term.atom.is(Op::Load)) && copies.contains(term.atom.name());
  });
  return moving == 1 && is_moderate(rest.to_expr());
}

Bounds::Limits Bounds::leaf_limits(const Expr& leaf) const {
  if (const auto value = leaf.as_int()) return {static_cast<long double>(*value), static_cast<long double>(*value)};
  if (leaf.is(Op::Variable)) {
    if (const auto index = indices_.find(leaf.name()); index != indices_.end()) return index->second;
    const auto symbol = symbols_.find(leaf.name());
    return symbol != symbols_.end() ? symbol->second : kAnySize;  // An index that a rewrite has added since.
  }
  if (leaf.container()->is_argument() || !knows_transients_) return kAnyInteger;
  const auto found = transients_.find(leaf.name());
  return found != transients_.end() ? found->second : Values{};
}

Bounds::Limits Bounds::limits_of(const Expr& expr, bool is_index) const {
  if (expr.type() == Type::U64 && expr.is(Op::Min) && expr.operand(1).as_int() >= 0) {
    return {0, leaf_limits(expr.operand(1)).high};
  }
  if (expr.type() != Type::I64) return range_of_type(expr.type());
  if (expr.op() <= Op::Load) return leaf_limits(expr);
  if (const Expr marked = wrapping_operand(expr)) {
    const Values values = of(marked);
    return {values.low, values.high};
  }
  if (is_index && limited_operand(expr)) return kAnySize;
  const Values b = limits_of(expr.operands().back(), is_index);
  if (expr.is(Op::Cast)) return {b.low, b.high};
  const Values a = expr.operands().size() == 1 ? b : limits_of(expr.operand(expr.is(Op::Select) ? 1 : 0), is_index);
  if (expr.is(Op::Select)) return hull_of(a, b);
  if (!is_ring_operation(expr)) return other_result(expr.op(), a, b);
  const Values result = ring_result(expr.op(), a, b);
  const bool counts =
      is_index && expr.is(Op::Mul) && can_count_elements(expr.operand(0), a) && can_count_elements(expr.operand(1), b);
  if (!counts || magnitude_of(result) <= kLargestSize) return result;
  return {a.low >= 0 && b.low >= 0 ? 0 : kAnySize.low, kAnySize.high};
}

}  // namespace sdfuse::core
