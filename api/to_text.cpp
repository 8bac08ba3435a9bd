#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "graph/remark.h"
#include "sdfuse/sdfuse.h"

namespace sdfuse {
namespace {

std::string bytes_text(double bytes) {
  constexpr std::array<std::string_view, 6> kUnits = {"B", "kB", "MB", "GB", "TB", "PB"};
  std::size_t unit = 0;
  for (; bytes >= 1000 && unit + 1 < kUnits.size(); ++unit) bytes /= 1000;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, kUnits[unit]);
}

std::string table(const Report& report) {
  std::string text = report.program;
  for (const auto& [symbol, size] : report.sizes) {
    text += fmt::format("{} {} = {}", symbol == report.sizes.begin()->first ? " at" : ",", symbol, size);
  }
  const auto row = [&](std::string_view label, const std::string& before, const std::string& after) {
    text += fmt::format("\n{:<18}{:>10}{:>12}", label, before, after);
  };
  const auto& [before, after] = std::pair(report.before, report.after);
  row("", "before", "after");
  row("kernels", std::to_string(before.kernels), std::to_string(after.kernels));
  row("temporary bytes", bytes_text(static_cast<double>(before.temporary_bytes)),
      bytes_text(static_cast<double>(after.temporary_bytes)));
  row("estimated traffic", bytes_text(before.traffic_bytes), bytes_text(after.traffic_bytes));
  return text + "\n";
}

// The folder would repeat on every line.
std::string place_text(const Place& place) {
  if (place.line == 0) return fmt::format("node {}", place.node);
  return fmt::format("{}:{}", place.file.substr(place.file.rfind('/') + 1), place.line);
}

std::string remark_text(const Remark& remark) {
  const bool is_placed = !remark.places.empty() && remark.places.front().line > 0;
  std::string text = "    " + (is_placed ? place_text(remark.places.front()) + ": " : "") + remark.message;
  if (!remark.refusal) return text + "\n";
  const Refusal& refusal = *remark.refusal;
  text += fmt::format(" [{}]\n", refusal.reason);
  for (const auto& [access, place] : refusal.accesses)
    text += fmt::format("      {} at {}\n", access, place_text(place));
  if (!refusal.witness.empty()) text += fmt::format("      for example {}\n", refusal.witness);
  if (!refusal.remedy.empty()) text += fmt::format("      try {}\n", refusal.remedy);
  return text;
}

// What became of each array matters most, and clean-ups least.
std::size_t most_listed(core::Rule rule, bool applied) {
  if (rule == core::Rule::Shrink || rule == core::Rule::Carry) return 60;
  return applied && rule < core::Rule::FuseDomain ? 0 : 8;
}

std::string section(const Report& report, bool applied) {
  std::string text;
  for (const core::RuleInfo& rule : core::all_rules()) {
    std::vector<const Remark*> remarks;
    for (const Remark& remark : report.remarks) {
      if (remark.rule == rule.name && remark.refusal.has_value() != applied) remarks.push_back(&remark);
    }
    if (remarks.empty()) continue;
    text += fmt::format("  {} ({}): {}\n", rule.name, remarks.size(), rule.summary);
    const std::size_t listed = std::min(remarks.size(), most_listed(rule.rule, applied));
    if (listed < remarks.size()) std::ranges::stable_sort(remarks, std::ranges::greater(), &Remark::bytes);
    for (std::size_t i = 0; i < listed; ++i) text += remark_text(*remarks[i]);
    if (listed > 0 && listed < remarks.size()) text += fmt::format("    and {} more\n", remarks.size() - listed);
  }
  return text.empty() ? text : (applied ? "\nDone\n" : "\nLeft undone\n") + text;
}

}  // namespace

std::string to_text(const Report& report) { return table(report) + section(report, true) + section(report, false); }

std::string to_text(const Verdict& verdict) {
  const std::string rule =
      verdict.tolerance == 0 ? "bit for bit" : fmt::format("within a relative {}", verdict.tolerance);
  if (!verdict.passed) {
    return fmt::format("the results do not agree {}: {}\ncause: {}\n", rule, verdict.difference, verdict.cause);
  }
  const std::string weak = verdict.not_a_number == 0 ? "" : fmt::format(" ({} of them are NaN)", verdict.not_a_number);
  return fmt::format("{} elements agree {}{}\n", verdict.compared, rule, weak);
}

}  // namespace sdfuse
