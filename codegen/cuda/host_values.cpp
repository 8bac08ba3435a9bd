#include "codegen/cuda/host_values.h"

#include <fmt/core.h>

#include <algorithm>

#include "graph/algebra.h"
#include "graph/extremes.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core::cuda {
namespace {

// A longer part of a value gets a line of its own.
constexpr int kLongestInlinePart = 8;

}  // namespace

HostValues::HostValues(const Program& program, Identifiers& names, ExprPrinter& exprs, SupportLibrary& support)
    : program_(program), identifiers_(names), exprs_(exprs), support_(support), outer_(exprs.current_override()) {
  exprs.set_override([this](const Expr& expr) -> std::optional<std::string> {
    if (is_defined(expr)) return names_.at(expr);
    return outer_ ? outer_(expr) : std::nullopt;
  });
}

const std::string& HostValues::name_of(const Expr& value, const std::string& role) {
  const auto [entry, is_new] = names_.try_emplace(value);
  if (is_new) entry->second = identifiers_.fresh(role);
  return entry->second;
}

const std::string& HostValues::inverse_of(const Expr& divisor) {
  const auto [entry, is_new] = inverses_.try_emplace(divisor);
  if (!is_new) return entry->second;
  const auto named = names_.find(divisor);
  std::string stem = "divisor";
  for_each_part(divisor, [&](const Expr& part) {
    if (part.is(Op::Variable) || part.is(Op::Load)) stem = part.name();
  });
  return entry->second = identifiers_.fresh((named != names_.end() ? named->second : stem) + "_inverse");
}

void HostValues::define_sizes(const Needs& needs, Writer& out) { define_all(needs, false, out); }

void HostValues::define_locally(const Needs& needs, Writer& out) { define_all(needs, true, out); }

bool HostValues::lacks(const Needs& needs) const {
  return !std::ranges::all_of(needs.values, [&](const Expr& value) { return is_defined(value); }) ||
         !std::ranges::all_of(needs.divisors, [&](const Expr& divisor) { return sizes_.divisors.contains(divisor); });
}

void HostValues::define_all(const Needs& needs, bool is_local, Writer& out) {
  for (const Expr& value : needs.values) define(value, is_local, out);
  for (const Expr& divisor : needs.divisors) {
    if (sizes_.divisors.contains(divisor) || (!is_local && !is_in_symbols(divisor, program_)) ||
        !(is_local ? local_ : sizes_).divisors.insert(divisor).second) {
      continue;
    }
    support_.use(Support::Inverse);
    out.line(fmt::format("const uint64_t {} = sdf_inverse({});", inverse_of(divisor), exprs_.index(divisor)));
  }
}

void HostValues::define(const Expr& value, bool is_local, Writer& out) {
  if (is_defined(value) || (!is_local && !is_in_symbols(value, program_))) return;
  if (!outer_ || !outer_(value)) define_parts(value, is_local, out);
  out.line(fmt::format("const int64_t {} = {};", name_of(value, "size"), exprs_.index(value)));
  (is_local ? local_ : sizes_).values.insert(value);
}

void HostValues::define_parts(const Expr& value, bool is_local, Writer& out) {
  const auto is_choice_or_quotient = [](const Expr& part) {
    return part.is(Op::Min) || part.is(Op::Max) || part.is(Op::FloorDiv);
  };
  if (limited_operand(value) || !(is_ring_operation(value) || is_choice_or_quotient(value))) return;
  for (const Expr& part : value.operands()) {
    if (is_defined(part) || (outer_ && outer_(part))) continue;
    if (is_choice_or_quotient(part) && part.size() > kLongestInlinePart) {
      define(part, is_local, out);
    } else {
      define_parts(part, is_local, out);
    }
  }
}

}  // namespace sdfuse::core::cuda
