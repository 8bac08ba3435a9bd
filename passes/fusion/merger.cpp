#include "passes/fusion/merger.h"

#include <algorithm>

#include "analysis/dataflow/ordering.h"
#include "analysis/dependence.h"
#include "graph/kinds.h"
#include "graph/print.h"
#include "passes/fusion/nests.h"
#include "passes/loops/nest.h"
#include "passes/plan.h"

namespace sdfuse::core {
namespace {

/// The loops of the nest that may move outside all its others.
std::vector<const Loop*> movable_loops(const Nest& nest, const Place& place, PassContext& context) {
  const Effects& effects = context.effects(nest.node());
  const Setting setting = setting_in(effects, context.solver(), place.facts);
  std::vector<const Loop*> movable;
  for (auto inner = nest.loops().begin(); inner != nest.loops().end(); ++inner) {
    const auto blocks = [&](const Loop* outer) {
      return !outer->is_map() &&
             (effects.has_call() || std::ranges::any_of(effects.storages(), [&](const StorageEffects& storage) {
                return find_crossing(setting, storage, {*inner, outer, !(*inner)->is_map()}).has_value();
              }));
    };
    if (std::none_of(nest.loops().begin(), inner, blocks)) movable.push_back(*inner);
  }
  return movable;
}

const Group& earlier_of(const Pairing& pairing) { return pairing.guest_runs_first ? pairing.guest : pairing.receiver; }
const Group& later_of(const Pairing& pairing) { return pairing.guest_runs_first ? pairing.receiver : pairing.guest; }

bool is_initialization(const Pairing& pairing, const Matches& matches) {
  const Group& first = earlier_of(pairing);
  const Group& second = later_of(pairing);
  if (pairing.shared == nullptr || pairing.merge > Merge::SomeMaps || first.storages().size() != 1) return false;
  const Touches& later = *second.find(*pairing.shared);
  const auto accumulates = [&](const Touch& write) {
    return (write.site->use == Use::Update || !later.reads.empty()) && loops_of(*write.site).size() > matches.size();
  };
  return first.storages().front().reads.empty() && std::ranges::any_of(later.writes, accumulates);
}

std::string how(const Pairing& pairing, const Matches& matches) {
  std::string text =
      pairing.shared != nullptr && !pairing.shared->empty() ? ", which share " + quote_name(*pairing.shared) : "";
  for (const AxisMatch& match : matches) {
    if (!match.guest) {
      text += ", at index " + to_string(match.shift);
    } else if (match.sign < 0) {
      text += ", reversed";
    } else if (match.shift.as_int() != 0) {
      text += ", shifted by " + to_string(match.shift);
    }
  }
  if (!std::ranges::is_sorted(matches, {}, &AxisMatch::guest)) text += ", permuted";
  return text;
}

/// A refusal that names no accesses gets those to the shared array.
Refusal described(const Pairing& pairing, Refusal refusal) {
  if (!refusal.accesses.empty() || pairing.shared == nullptr) return refusal;
  auto [earlier, later] = shared_accesses(pairing);
  if (pairing.guest_runs_first) std::swap(earlier, later);
  const Setting setting{pairing.context.solver(), pairing.place.facts, &Container::may_change};
  Refusal result = Overlap(setting, *earlier.site, *later.site).refusal();
  if (refusal.reason != Reason::DomainsDiffer || result.reason == Reason::Dependence) result.reason = refusal.reason;
  if (result.reason == Reason::Unprofitable || result.reason == Reason::LosesParallelism) result.witness.clear();
  if (!refusal.remedy.empty()) result.remedy = refusal.remedy;
  return result;
}

Remark remark_on(const Pairing& pairing, const std::string& verb, const std::string& detail) {
  const Nest& first = earlier_of(pairing).lead().nest;
  const Nest& second = later_of(pairing).lead().nest;
  return {Rule::FuseDomain,
          verb + describe(*first.node()) + " with " + describe(*second.node()) + detail,
          {first.origin(), second.origin()}};
}

// A pair of maps is explained as maps, and any other pair as ordered loops.
Answer refused(const Pairing& pairing, Refusal refusal, const std::string& detail = {}) {
  if (!pairing.context.is_explaining() || pairing.shared == nullptr) return {};
  const auto is_map = [](const Group& group) { return !group.axes().empty() && group.axes().front().direction == 0; };
  if ((is_map(pairing.receiver) && is_map(pairing.guest)) != (pairing.merge <= Merge::SomeMaps)) return {};
  Remark remark = remark_on(pairing, "cannot fuse ", detail);
  remark.refusal = described(pairing, std::move(refusal));
  return remark;
}

}  // namespace

Merger::Merger(Body body, const Place& place, PassContext& context, Merge merge)
    : body_(std::move(body)),
      place_(place),
      context_(context),
      merge_(merge),
      dataflow_(context.dataflow(body_, place)),
      groups_(body_.nodes.size()),
      versions_(body_.nodes.size(), 0) {
  for (const NodePtr& node : body_.nodes) {
    nests_.push_back(merge < Merge::Ordered ? nest_of_maps(node, context) : nest_of_loops(node, context));
  }
}

bool Merger::has_map(std::size_t node) const { return std::ranges::any_of(nests_[node].loops(), &Loop::is_map); }

// What fills a carry stays outside its loop, where the next carry would otherwise put it back.
bool Merger::is_statement(std::size_t node) const {
  return !breaks_out(*body_.nodes[node]) && !any_node(*body_.nodes[node], [&](const Node& inner) {
    if (const auto* tasklet = inner.as<Tasklet>())
      return tasklet->target.container()->carried && tasklet->value.is(Op::Load) && !tasklet->value.operands().empty();
    return inner.as<Branch>() == nullptr && (inner.as<Loop>() == nullptr || place_.maps == 0);
  });
}

Group& Merger::group(std::size_t node) {
  if (!groups_[node])
    groups_[node] = std::make_unique<Group>(nests_[node], movable_loops(nests_[node], place_, context_), context_);
  return *groups_[node];
}

Ordering& Merger::ordering() {
  if (!ordering_) ordering_ = std::make_unique<Ordering>(dataflow_);
  return *ordering_;
}

// Of two loops that are equally deep, the ordered one is the sweep and the other the statement.
bool Merger::holds_sweep(std::size_t node, std::size_t other) {
  const auto is_ordered = [](const Axis& axis) { return axis.direction != 0; };
  return std::ranges::any_of(group(node).axes(), is_ordered) || std::ranges::none_of(group(other).axes(), is_ordered);
}

std::pair<std::size_t, std::size_t> Merger::groups_of(std::size_t a, std::size_t b) {
  if (!ordering_) return {a, b};
  a = ordering_->representative(a);
  b = ordering_->representative(b);
  return ordering_->precedes(a, b) ? std::pair(a, b) : std::pair(b, a);
}

Answer Merger::query(std::size_t first, std::size_t second, const std::string* shared) {
  const bool first_receives =
      merge_ == Merge::Embed ? group(first).axes().size() >= group(second).axes().size() && holds_sweep(first, second)
                             : group(first).weight() >= group(second).weight();
  const std::size_t guest = first_receives ? second : first;
  if (merge_ == Merge::Embed && (group(guest).members().size() > 1 || !is_statement(guest))) return {};
  const Pairing pairing{
      group(first_receives ? first : second), group(guest), !first_receives, shared, merge_, place_, context_};

  auto legal = make_legal(pairing, align(pairing));
  if (auto* refusal = std::get_if<Refusal>(&legal)) return refused(pairing, std::move(*refusal));
  const Matches& matches = std::get<Matches>(legal);
  auto gain = weigh(pairing, matches);
  if (auto* refusal = std::get_if<Refusal>(&gain)) return refused(pairing, std::move(*refusal));
  if (const auto third = ordering().find_between(first, second)) {
    const Node& between = groups_[*third] ? *groups_[*third]->lead().nest.node() : *body_.nodes[*third];
    return refused(pairing, {.reason = Reason::PathThroughThird}, ": " + describe(between) + " must run between them");
  }

  Remark remark = remark_on(pairing, "fused ", how(pairing, matches));
  if (is_initialization(pairing, matches)) remark.rule = Rule::FuseInit;
  remark.bytes = std::get<double>(gain);
  return Plan{std::move(remark), [=, this](Edits&) { join(first, second, matches, first_receives); }};
}

void Merger::join(std::size_t first, std::size_t second, const Matches& matches, bool first_receives) {
  std::unique_ptr<Group> receiver = std::move(groups_[first_receives ? first : second]);
  const std::unique_ptr<Group> guest = std::move(groups_[first_receives ? second : first]);
  receiver->absorb(std::move(*guest), matches, !first_receives);
  const std::size_t node = ordering_->merge(first, second);
  groups_[node] = std::move(receiver);
  versions_[node] = ++merges_;
}

std::optional<Refusal> Merger::obstacle(std::size_t first, std::size_t second) {
  if (!has_loop(first) || !has_loop(second)) return Refusal{.reason = Reason::DomainsDiffer};
  std::vector<const std::string*> guides;  // The arrays that may line the loops up.
  for (const Touches& touches : group(first).storages()) {
    if (group(second).find(touches.storage) != nullptr) guides.push_back(&touches.storage);
  }
  guides.push_back(nullptr);
  std::optional<Refusal> found;
  for (const std::string* shared : guides) {
    const Pairing pairing{group(first), group(second), false, shared, merge_, place_, context_};
    auto legal = make_legal(pairing, align(pairing));
    if (std::holds_alternative<Matches>(legal)) {
      if (!ordering().find_between(first, second)) return std::nullopt;
      return described(pairing, {.reason = Reason::PathThroughThird});
    }
    if (!found) found = described(pairing, std::get<Refusal>(std::move(legal)));
  }
  return found;
}

Body Merger::result() {
  Body result{.locals = body_.locals};
  for (const std::size_t node : ordering().order()) {
    result.nodes.push_back(groups_[node] ? groups_[node]->to_node() : body_.nodes[node]);
  }
  return result;
}

Answer plan_merge(const Sequence& sequence, std::size_t first, std::size_t second, const std::string* shared,
                  Merge merge) {
  const auto merger = std::make_shared<Merger>(sequence.body, sequence.place, sequence.context, merge);
  Answer answer = merger->query(first, second, shared);
  if (auto* plan = std::get_if<Plan>(&answer)) {
    plan->rewrite = [merger, join = std::move(plan->rewrite)](Edits& edits) {
      join(edits);
      edits.replace_all(merger->result());
    };
  }
  return answer;
}

std::optional<Refusal> obstacle_to_merging(const Body& body, std::size_t first, std::size_t second, const Place& place,
                                           PassContext& context) {
  const std::optional<Refusal> as_maps = Merger(body, place, context, Merge::SomeMaps).obstacle(first, second);
  if (!as_maps) return std::nullopt;
  return Merger(body, place, context, Merge::Ordered).obstacle(first, second);
}

}  // namespace sdfuse::core
