#include "codegen/cuda/report/sampled.h"

#include <algorithm>

#include "graph/traverse.h"

namespace sdfuse::core::cuda {
namespace {

Sampled unknown_from(const std::vector<Sampled>& inputs) {
  const auto differs = [](const Sampled& input) { return input.varies() || input.certainty > Certainty::Guessed; };
  return {{0}, std::ranges::any_of(inputs, differs) ? Certainty::Scattered : Certainty::Guessed};
}

std::int64_t result_in_lane(const Expr& expr, const std::vector<Sampled>& operands, std::size_t lane) {
  const auto operand = [&](std::size_t position) {
    return convert(Value::integer(operands[position][lane]), expr.operand(position).type());
  };
  switch (expr.op()) {
    case Op::Cast: return convert(operand(0), expr.type()).as_int();
    case Op::Select: return operands[operands[0][lane] != 0 ? 1 : 2][lane];
    case Op::And: return operands[0][lane] & operands[1][lane];
    case Op::Or: return operands[0][lane] | operands[1][lane];
    default: break;
  }
  return (operands.size() == 1 ? apply(expr.op(), operand(0)) : apply(expr.op(), operand(0), operand(1))).as_int();
}

}  // namespace

Sampled Sampled::of_lanes(std::vector<std::int64_t> lanes, Certainty certainty) {
  if (std::ranges::count(lanes, lanes.front()) == std::ssize(lanes)) lanes.resize(1);
  return {std::move(lanes), certainty};
}

Sampled SampledValues::of(const Expr& expr) const {
  if (expr.is(Op::Constant)) return is_float(expr.type()) ? Sampled() : Sampled::exactly(expr.value().as_int());
  if (!expr.operands().empty()) return expr.is(Op::Load) ? of_load(expr) : of_operation(expr);
  const auto found = values_.find(expr.name());
  return found != values_.end() ? found->second : Sampled();
}

Sampled SampledValues::of_load(const Expr& load) const {
  if (load.container()->space == Space::Private) return {{0}, Certainty::Scattered};
  std::vector<Sampled> subscripts;
  for (const Expr& subscript : load.operands()) subscripts.push_back(of(subscript));
  return unknown_from(subscripts);
}

Sampled SampledValues::of_operation(const Expr& expr) const {
  std::vector<Sampled> operands;
  for (const Expr& operand : expr.operands()) operands.push_back(of(operand));
  const auto is_surely = [](const Sampled& test, bool value) {
    return test.is_exact() && !test.varies() && (test[0] != 0) == value;
  };
  if (expr.is(Op::Select)) {
    if (is_surely(operands[0], true) || is_surely(operands[0], false)) return operands[operands[0][0] != 0 ? 1 : 2];
  } else if (const bool decisive = expr.is(Op::Or);
             is_lazy(expr.op()) && (is_surely(operands[0], decisive) || is_surely(operands[1], decisive))) {
    return Sampled::exactly(decisive ? 1 : 0);
  }
  if (is_float(expr.type()) || is_float(expr.operand(0).type())) return unknown_from(operands);

  std::size_t count = 1;
  Certainty certainty = Certainty::Exact;
  for (const Sampled& operand : operands) {
    count = std::max(count, operand.lanes.size());
    certainty = std::max(certainty, operand.certainty);
  }
  std::vector<std::int64_t> lanes(count);
  for (std::size_t lane = 0; lane < count; ++lane) lanes[lane] = result_in_lane(expr, operands, lane);
  return Sampled::of_lanes(std::move(lanes), certainty);
}

void SampledValues::assign(const Tasklet& tasklet) {
  if (!tasklet.target.operands().empty()) return;
  set(tasklet.target.name(),
      of(tasklet.resolve ? Expr::make(*tasklet.resolve, {tasklet.target, tasklet.value}) : tasklet.value));
}

void SampledValues::doubt_writes(const Body& body) {
  for_all_memlets(body, [&](const Expr& memlet, Use use) {
    const auto found = writes(use) ? values_.find(memlet.name()) : values_.end();
    if (found != values_.end()) found->second.certainty = std::max(found->second.certainty, Certainty::Guessed);
  });
}

Estimate SampledValues::estimate(const Estimate& outside) const {
  Sizes known;
  for (const auto& [name, value] : values_) {
    if (value.is_exact() && !value.varies()) known[name] = value[0];
  }
  return outside.with(known);
}

std::int64_t range_length(std::int64_t begin, std::int64_t end, std::int64_t step) {
  if (step > 0 ? begin >= end : begin <= end) return 0;
  const auto first = static_cast<std::uint64_t>(begin);
  const auto last = static_cast<std::uint64_t>(end);
  const auto stride = static_cast<std::uint64_t>(step);
  const std::uint64_t steps = step > 0 ? (last - first - 1) / stride : (first - last - 1) / -stride;
  return static_cast<std::int64_t>(std::min<std::uint64_t>(steps, INT64_MAX - 1)) + 1;
}

}  // namespace sdfuse::core::cuda
