#include <fmt/format.h>

#include "api/algorithms/tier.h"

namespace sdfuse::algorithms {
namespace {

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

std::string to_text(const Plan& plan) {
  if (plan.calls.empty()) return "nothing ran\n";
  std::string text = fmt::format("{} in {} on {}, with {}{}\n", counted(std::ssize(plan.calls), "call"),
                                 counted(plan.kernels, "kernel"), core::arrays::name_of(plan.target),
                                 counted(plan.temporary_bytes, "temporary byte"), plan.cached ? " (cached)" : "");
  for (const std::string& reason : plan.passed_over) text += fmt::format("  not on {}\n", reason);
  for (const std::vector<int>& group : plan.groups) {
    text += "  group";
    for (const int call : group) text += fmt::format(" {}:{}", plan.calls.at(call - 1), call);
    text += "\n";
  }
  for (const Split& split : plan.splits) text += fmt::format("  split [{}] {}\n", split.reason, split.message);
  return text;
}

}  // namespace sdfuse::algorithms
