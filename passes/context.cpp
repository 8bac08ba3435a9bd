#include "passes/context.h"

#include <algorithm>
#include <set>

#include "analysis/dataflow/dataflow.h"
#include "analysis/estimate/estimate.h"
#include "analysis/updates.h"
#include "graph/kinds.h"
#include "graph/print.h"

namespace sdfuse::core {

PassContext::PassContext(const Program& program, const Options& options)
    : options_(options),
      costs_(machine_of(options.device), Estimate(program, options.hints)),
      analyses_(program),
      names_(program),
      any_tree_order_(options.fp == FpMode::Exact) {
  for_each_node(program.body, [&](const Node& node) { any_tree_order_ = any_tree_order_ || is_tree(node); });
}

const Dataflow& PassContext::dataflow(const Body& body, const Place& place) {
  return analyses_.dataflow(body, place.facts);
}

bool PassContext::refresh_estimate(const Program& program) {
  const Estimate fresh(program, options_.hints);
  if (fresh.agrees_with(costs_.estimate(), program)) return false;
  costs_ = CostModel(costs_.machine(), fresh);
  return true;
}

bool PassContext::allows(Rule rule) const {
  return !options_.disabled.contains(rule) &&
         (!options_.rewrite_limit || std::ssize(applied_) < *options_.rewrite_limit);
}

bool PassContext::approve(Remark proposal) {
  if (is_explaining_ || !allows(proposal.rule)) return false;
  const bool fuses = proposal.rule >= Rule::Lift && proposal.rule <= Rule::Pack;
  std::optional<Remark> refusal = fuses ? veto_of(options_, proposal) : std::nullopt;
  if (!refusal) applied_.push_back(std::move(proposal));
  if (refusal && vetoed_.insert(refusal->message).second) refused_.push_back(*refusal);
  return !refusal;
}

Body PassContext::swept(Rule rule, const char* message, const Body& before, Body after) {
  if (after != before) applied_.push_back({rule, message});
  return after;
}

void PassContext::refused(Remark remark) {
  if (is_explaining_) refused_.push_back(std::move(remark));
}

bool PassContext::has_applied(Rule rule, const Origin& node) const {
  return std::ranges::any_of(applied_, [&](const Remark& remark) {
    return remark.rule == rule && std::ranges::count(remark.nodes, node.id, &Origin::id) > 0;
  });
}

std::vector<Remark> PassContext::take_remarks(const Program& optimized) {
  vocabulary_.translate(refused_, optimized);
  std::ranges::stable_sort(refused_, std::greater{},
                           [](const Remark& remark) { return std::pair(remark.precedence, remark.bytes); });
  std::vector<Remark> remarks = std::move(applied_);
  std::set<std::pair<std::string, std::string>> said;
  for (Remark& remark : refused_) {
    if (said.emplace(remark.message, remark.refusal.value_or(Refusal{}).container).second)
      remarks.push_back(std::move(remark));
  }
  return remarks;
}

bool PassContext::may_reorder(Op resolve, Type type) const {
  return !rounds(resolve, type) || options_.fp == FpMode::Fast;
}

bool PassContext::has_tree_order(const Node& node) const { return any_tree_order_ && any_node(node, is_tree); }

std::optional<Remark> veto_of(const Options& options, const Remark& proposal) {
  const std::optional<std::string> why = options.veto ? options.veto(proposal) : std::nullopt;
  if (!why) return std::nullopt;
  Remark refusal = proposal;
  refusal.message = *why + "; otherwise: " + proposal.message;
  refusal.refusal = Refusal{.reason = Reason::Vetoed};
  return refusal;
}

std::string describe(const Node& node) {
  const auto* branch = node.as<Branch>();
  if (branch != nullptr && branch->otherwise.nodes.empty() && branch->then.nodes.size() == 1) {
    return describe(*branch->then.nodes.front());
  }
  const auto* loop = node.as<Loop>();
  const std::string what = loop != nullptr ? "the loop over " + quote_name(stem_of(loop->index)) : "the statement";
  const SourceLocation& location = node.origin.location;
  return location.known() ? what + " at " + to_string(location) : what + " #" + std::to_string(node.origin.id);
}

}  // namespace sdfuse::core
