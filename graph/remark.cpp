#include "graph/remark.h"

#include <array>

namespace sdfuse::core {
namespace {

constexpr auto kRules = std::to_array<RuleInfo>({
    {Rule::Simplify, "simplify", "propagate constants and copies, and reuse values"},
    {Rule::DeadCode, "dead-code", "remove writes that nothing reads"},
    {Rule::Unroll, "unroll", "unroll short constant loops and split small arrays"},
    {Rule::Privatize, "privatize", "give each live range a transient of its own, in the innermost scope"},
    {Rule::Parallelize, "parallelize", "turn ordered loops into maps"},
    {Rule::Specialize, "specialize", "keep a parallel version of a loop under a test at run time"},
    {Rule::Delinearize, "delinearize", "split a loop over a flattened array into its dimensions"},
    {Rule::Lift, "lift", "move a loop outward through a loop or a branch"},
    {Rule::FuseDomain, "fuse-domain", "merge loops whose iterations line up"},
    {Rule::FuseInit, "fuse-init", "move initial values into the loop around their reduction"},
    {Rule::Recompute, "recompute", "compute a transient where it is read"},
    {Rule::Tile, "tile", "compute a transient per tile of its reader"},
    {Rule::Pack, "pack", "launch independent loops together"},
    {Rule::Shrink, "shrink", "reduce a transient to a scalar, a window or a ring"},
    {Rule::Carry, "carry", "keep neighbouring levels of a stored array in scalars"},
    {Rule::Layout, "layout", "order a transient's dimensions as its loops walk the arguments"},
    {Rule::Workspace, "workspace", "let transients share memory"},
    {Rule::Schedule, "schedule", "tune the mapping onto the target"},
});

constexpr auto kReasons = std::to_array<std::string_view>(
    {"dependence", "path-through-third", "data-dependent", "may-alias", "side-effects", "early-exit", "domains-differ",
     "input-overwritten", "not-invertible", "reduction-order", "loses-parallelism", "unprofitable", "still-live",
     "target-limit", "vetoed", "unknown"});
static_assert(kReasons.size() == static_cast<std::size_t>(Reason::Unknown) + 1);
static_assert(kRules.size() == static_cast<std::size_t>(Rule::Schedule) + 1);

}  // namespace

std::span<const RuleInfo> all_rules() { return kRules; }

std::string_view name_of(Rule rule) { return kRules[static_cast<std::size_t>(rule)].name; }

std::optional<Rule> rule_named(std::string_view name) {
  for (const RuleInfo& entry : kRules) {
    if (entry.name == name) return entry.rule;
  }
  return std::nullopt;
}

std::string_view name_of(Reason reason) { return kReasons[static_cast<std::size_t>(reason)]; }

std::string to_string(const Remark& remark) {
  std::string text;
  if (!remark.nodes.empty() && remark.nodes.front().location.known()) {
    text = to_string(remark.nodes.front().location) + ": ";
  }
  text += std::string(name_of(remark.rule)) + ": " + remark.message;
  if (!remark.refusal) return text;
  const Refusal& refusal = *remark.refusal;
  text += " [" + std::string(name_of(refusal.reason)) + "]";
  for (const AccessNote& access : refusal.accesses) {
    text += "; " + access.text;
    if (access.origin.location.known()) text += " at " + to_string(access.origin.location);
  }
  if (!refusal.witness.empty()) text += "; for example " + refusal.witness;
  if (!refusal.remedy.empty()) text += "; try " + refusal.remedy;
  return text;
}

}  // namespace sdfuse::core
