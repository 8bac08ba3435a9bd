#include "analysis/values/comparisons.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "graph/algebra.h"

namespace sdfuse::core {
namespace {

const Expr& without_not(const Expr& condition) {
  return condition.is(Op::Not) ? without_not(condition.operand(0)) : condition;
}

/// The constant and its two neighbours, which stand for all values on their sides.
void add_samples_around(const Value& constant, std::vector<Value>& samples) {
  samples.push_back(constant);
  for (const int side : {-1, 1}) {
    if (constant.type() == Type::Bool) {
      samples.push_back(Value::boolean(side > 0));
    } else if (!is_float(constant.type())) {
      samples.push_back(apply(Op::Add, constant, Value::integer(side, constant.type())));
    } else if (constant.type() == Type::F32) {
      samples.push_back(Value::real(
          std::nextafter(static_cast<float>(constant.as_real()), static_cast<float>(side) * HUGE_VALF), Type::F32));
    } else {
      samples.push_back(Value::real(std::nextafter(constant.as_real(), side * HUGE_VAL)));
    }
  }
}

}  // namespace

std::optional<bool> decided_by(const Expr& fact, const Expr& test) {
  const Expr& known = without_not(fact);
  const Expr& asked = without_not(test);
  if (!is_comparison(known.op()) || !is_comparison(asked.op())) return std::nullopt;
  const Type type = known.operand(0).type();
  if (type != asked.operand(0).type()) return std::nullopt;

  std::vector<Expr> unknowns;
  std::vector<Value> samples;
  for (const Expr& operand : {known.operand(0), known.operand(1), asked.operand(0), asked.operand(1)}) {
    if (operand.is(Op::Constant)) {
      add_samples_around(operand.value(), samples);
    } else if (std::ranges::count(unknowns, operand) == 0) {
      unknowns.push_back(operand);
    }
  }
  // The samples show every order of one unknown among the constants, or of two unknowns.
  if (unknowns.size() != (samples.empty() ? 2 : 1)) return std::nullopt;
  add_samples_around(convert(Value::integer(1), type), samples);
  if (is_float(type)) samples.push_back(Value::real(NAN, type));

  const auto holds = [&](const auto& self, const Expr& condition, const Value& first, const Value& second) -> bool {
    if (condition.is(Op::Not)) return !self(self, condition.operand(0), first, second);
    const auto value_of = [&](const Expr& operand) {
      if (operand.is(Op::Constant)) return operand.value();
      return operand == unknowns.front() ? first : second;
    };
    return apply(condition.op(), value_of(condition.operand(0)), value_of(condition.operand(1))).as_bool();
  };
  std::optional<bool> outcome;
  for (const Value& first : samples) {
    for (const Value& second : samples) {
      if (!holds(holds, fact, first, second)) continue;
      const bool now = holds(holds, test, first, second);
      if (outcome.value_or(now) != now) return std::nullopt;
      outcome = now;
    }
  }
  return outcome;
}

}  // namespace sdfuse::core
