#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "analysis/dataflow/dataflow.h"
#include "analysis/dataflow/ordering.h"
#include "analysis/dependence.h"
#include "graph/kinds.h"
#include "graph/print.h"
#include "passes/fusion/merge_plan.h"
#include "passes/fusion/nests.h"
#include "passes/loops/nest.h"

namespace sdfuse::core {
namespace {

// Each user of an array is paired with its last writer and with this many users before it. Later rounds reach further.
constexpr std::size_t kNearbyUsers = 3;

struct Candidate {
  std::size_t first;
  std::size_t second;
  const std::string* shared;
  double bytes;
  bool is_dependence;
  std::pair<std::size_t, std::size_t> tried_at;  // The groups' versions when it was last refused.
};

// Sizes that differ only by a halo rank alike, so that a chain grows from its start.
int magnitude(const Candidate& candidate) { return static_cast<int>(std::lround(std::log2(candidate.bytes + 1))); }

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

class DomainFuser {
 public:
  DomainFuser(Body body, const Place& place, PassContext& context, Merge merge)
      : body_(std::move(body)),
        place_(place),
        context_(context),
        merge_(merge),
        dataflow_(context.dataflow(body_, place)),
        groups_(body_.nodes.size()),
        versions_(body_.nodes.size(), 0),
        overwrites_input_(body_.nodes.size()) {
    for (const Dataflow::Users& list : dataflow_.users()) {
      const auto first_reader =
          std::ranges::find_if(list, [](const Dataflow::User& user) { return user.storage->writes.empty(); });
      for (auto user = first_reader; user != list.end(); ++user) {
        if (!user->storage->writes.empty() && !user->storage->container->is_scalar())
          overwrites_input_[user->position] = true;
      }
    }
    for (const NodePtr& node : body_.nodes)
      nests_.push_back(merge < Merge::Ordered ? nest_of_maps(node, context) : nest_of_loops(node, context));
  }

  std::optional<Body> fuse() {
    std::vector<Candidate> worklist = candidates();
    const std::size_t nodes = body_.nodes.size();
    // What was refused is tried again once either side has grown.
    for (std::size_t merges_before = -1; merges_before != merges_;) {
      merges_before = merges_;
      std::erase_if(worklist, [&](Candidate& candidate) { return settle(candidate); });
    }
    if (merges_ == 0 || !ordering_) return std::nullopt;
    Body result{.locals = body_.locals};
    result.nodes.reserve(nodes - merges_);
    for (const std::size_t node : ordering_->order())
      result.nodes.push_back(groups_[node] ? groups_[node]->to_node() : body_.nodes[node]);
    return result;
  }

  std::optional<Refusal> obstacle(std::size_t first, std::size_t second) {
    if (!is_loop(first) || !is_loop(second)) return Refusal{.reason = Reason::DomainsDiffer};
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

 private:
  bool is_loop(std::size_t node) const { return !nests_[node].loops().empty(); }

  bool is_map(std::size_t node) const { return std::ranges::any_of(nests_[node].loops(), &Loop::is_map); }

  // What fills a carry stays outside its loop, where the next carry would otherwise put it back.
  bool is_statement(std::size_t node) const {
    return !breaks_out(*body_.nodes[node]) && !any_node(*body_.nodes[node], [&](const Node& inner) {
      if (const auto* tasklet = inner.as<Tasklet>())
        return tasklet->target.container()->carried && tasklet->value.is(Op::Load) &&
               !tasklet->value.operands().empty();
      return inner.as<Branch>() == nullptr && (inner.as<Loop>() == nullptr || place_.maps == 0);
    });
  }

  bool makes_transient(std::size_t node) const {
    return std::ranges::any_of(context_.effects(body_.nodes[node]).storages(), [&](const StorageEffects& storage) {
      return !storage.writes.empty() && !storage.container->is_scalar() && dataflow_.is_declared_here(storage.storage);
    });
  }

  bool is_wanted(const Dataflow::User& first, const Dataflow::User& second) const {
    if (merge_ == Merge::SameDomain) {
      // An argument is stored anyway, so merging through it saves least, and it waits until all pairs compete.
      return !first.storage->writes.empty() && second.storage->is_read() && !overwrites_input_[second.position] &&
             (place_.maps > 0 || !first.storage->container->is_argument());
    }
    // Once it overwrites its own input, a producer can no longer be tiled.
    if (merge_ == Merge::AllMaps && place_.maps == 0 && first.storage->writes.empty() &&
        !second.storage->writes.empty()) {
      return !makes_transient(first.position);
    }
    if (merge_ != Merge::Embed) return true;
    // A statement joins a loop to save a launch, or to bring all uses of a transient into one window.
    const bool is_dependence = !first.storage->writes.empty() || !second.storage->writes.empty();
    const bool is_launch = place_.maps == 0 && (is_map(first.position) || is_map(second.position));
    const bool can_pay = (is_launch && context_.costs().machine().launches_statements) ||
                         dataflow_.is_declared_here(first.storage->storage);
    return is_dependence && can_pay && (is_loop(first.position) || is_loop(second.position));
  }

  void add_candidates(const Dataflow::Users& list, std::vector<Candidate>& found) const {
    std::vector<Dataflow::User> earlier;
    std::optional<std::size_t> last_writer;
    const auto footprint = [&](const Dataflow::User& user) { return context_.costs().traffic(*user.storage); };
    for (const Dataflow::User& user : list) {
      if (!is_loop(user.position) && (merge_ != Merge::Embed || !is_statement(user.position))) continue;
      const auto pair_with = [&](const Dataflow::User& other) {
        if (!is_wanted(other, user)) return;
        const bool is_dependence = !other.storage->writes.empty() || !user.storage->writes.empty();
        const double saved =
            std::min(footprint(other), footprint(user)) * (user.storage->container->is_argument() ? 1 : 2);
        found.push_back({other.position, user.position, &user.storage->storage, saved, is_dependence, {-1, -1}});
      };
      const std::size_t nearby = earlier.size() - std::min(earlier.size(), kNearbyUsers);
      if (last_writer && *last_writer < nearby) pair_with(earlier[*last_writer]);
      std::for_each(earlier.begin() + static_cast<std::ptrdiff_t>(nearby), earlier.end(), pair_with);
      if (!user.storage->writes.empty()) last_writer = earlier.size();
      earlier.push_back(user);
    }
  }

  // Inside a loop, maps that share nothing still merge, so that the one that is left can move outward.
  void add_unrelated(std::vector<Candidate>& found) const {
    std::vector<std::size_t> earlier;
    for (std::size_t node = 0; node < nests_.size(); ++node) {
      if (!is_loop(node)) continue;
      for (std::size_t i = earlier.size() - std::min(earlier.size(), kNearbyUsers); i < earlier.size(); ++i) {
        found.push_back({earlier[i], node, nullptr, 0, false, {-1, -1}});
      }
      earlier.push_back(node);
    }
  }

  std::vector<Candidate> candidates() const {
    std::vector<Candidate> found;
    for (const Dataflow::Users& list : dataflow_.users()) {
      if (!list.front().storage->container->is_scalar() || context_.is_explaining()) add_candidates(list, found);
    }
    std::erase_if(found, [](const Candidate& candidate) { return candidate.bytes <= 16 && !candidate.is_dependence; });
    if (place_.is_nested && (merge_ == Merge::AllMaps || merge_ == Merge::SomeMaps)) add_unrelated(found);
    std::ranges::stable_sort(found, {},
                             [](const Candidate& c) { return std::tuple(-magnitude(c), !c.is_dependence, c.second); });
    return found;
  }

  Group& group(std::size_t node) {
    if (!groups_[node])
      groups_[node] = std::make_unique<Group>(nests_[node], movable_loops(nests_[node], place_, context_), context_);
    return *groups_[node];
  }

  Ordering& ordering() {
    if (!ordering_) ordering_ = std::make_unique<Ordering>(dataflow_);
    return *ordering_;
  }

  /// Tries the candidate. Returns whether it is done with.
  bool settle(Candidate& candidate) {
    // Most sequences have no legal pair at all, and never need their DAG.
    std::size_t first = ordering_ ? ordering_->representative(candidate.first) : candidate.first;
    std::size_t second = ordering_ ? ordering_->representative(candidate.second) : candidate.second;
    if (first == second || !context_.allows(Rule::FuseDomain)) return true;
    if (ordering_ && !ordering_->precedes(first, second)) std::swap(first, second);
    const std::pair versions(versions_[first], versions_[second]);
    if (std::exchange(candidate.tried_at, versions) == versions) return false;

    const bool hosts_first =
        merge_ == Merge::Embed ? group(first).axes().size() >= group(second).axes().size() && holds_sweep(first, second)
                               : group(first).weight() >= group(second).weight();
    const std::size_t host = hosts_first ? first : second;
    const std::size_t guest = hosts_first ? second : first;
    if (merge_ == Merge::Embed && (group(guest).members().size() > 1 || !is_statement(guest))) return false;
    const Pairing pairing{group(host), group(guest), !hosts_first, candidate.shared, merge_, place_, context_};
    auto legal = make_legal(pairing, align(pairing));
    if (auto* refusal = std::get_if<Refusal>(&legal))
      return refuse(pairing, candidate, first, second, std::move(*refusal));
    const Matches& matches = std::get<Matches>(legal);
    auto gain = weigh(pairing, matches);
    if (auto* refusal = std::get_if<Refusal>(&gain))
      return refuse(pairing, candidate, first, second, std::move(*refusal));
    if (const auto third = ordering().find_between(first, second)) {
      const Node& between = groups_[*third] ? *groups_[*third]->lead().nest.node() : *body_.nodes[*third];
      return refuse(pairing, candidate, first, second, {.reason = Reason::PathThroughThird},
                    describe(between) + " must run between them");
    }
    const Rule rule = is_initialization(pairing, matches) ? Rule::FuseInit : Rule::FuseDomain;
    if (!context_.allows(rule) || !context_.approve(rule, "fused " + both_loops(first, second) + how(pairing, matches),
                                                    origins(first, second), std::get<double>(gain))) {
      return false;
    }

    groups_[host]->absorb(std::move(*groups_[guest]), matches, !hosts_first);
    std::unique_ptr<Group> merged = std::move(groups_[host]);
    groups_[guest].reset();
    const std::size_t node = ordering_->merge(first, second);
    groups_[node] = std::move(merged);
    versions_[node] = ++merges_;
    return true;
  }

  // Of two loops that are equally deep, the ordered one is the sweep and the other the statement.
  bool holds_sweep(std::size_t node, std::size_t other) {
    const auto is_ordered = [](const Axis& axis) { return axis.direction != 0; };
    return std::ranges::any_of(group(node).axes(), is_ordered) || std::ranges::none_of(group(other).axes(), is_ordered);
  }

  static bool is_initialization(const Pairing& pairing, const Matches& matches) {
    const Group& first = pairing.guest_runs_first ? pairing.guest : pairing.host;
    const Group& second = pairing.guest_runs_first ? pairing.host : pairing.guest;
    if (pairing.shared == nullptr || pairing.merge > Merge::SomeMaps || first.storages().size() != 1) return false;
    const Touches& later = *second.find(*pairing.shared);
    const auto accumulates = [&](const Touch& write) {
      return (write.site->use == Use::Update || !later.reads.empty()) && loops_of(*write.site).size() > matches.size();
    };
    return first.storages().front().reads.empty() && std::ranges::any_of(later.writes, accumulates);
  }

  std::string both_loops(std::size_t first, std::size_t second) {
    return describe(*group(first).lead().nest.node()) + " with " + describe(*group(second).lead().nest.node());
  }

  std::vector<Origin> origins(std::size_t first, std::size_t second) {
    return {group(first).lead().nest.origin(), group(second).lead().nest.origin()};
  }

  static std::string how(const Pairing& pairing, const Matches& matches) {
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
    const Setting setting{context_.solver(), place_.facts, &Container::may_change};
    Refusal result = Overlap(setting, *earlier.site, *later.site).refusal();
    if (refusal.reason != Reason::DomainsDiffer || result.reason == Reason::Dependence) result.reason = refusal.reason;
    if (result.reason == Reason::Unprofitable || result.reason == Reason::LosesParallelism) result.witness.clear();
    if (!refusal.remedy.empty()) result.remedy = refusal.remedy;
    return result;
  }

  // A pair of maps is explained as maps, and any other pair as ordered loops.
  bool refuse(const Pairing& pairing, const Candidate& candidate, std::size_t first, std::size_t second,
              Refusal refusal, const std::string& detail = {}) {
    if (!context_.is_explaining() || candidate.shared == nullptr) return false;
    const bool are_maps = pairing.host.axes().front().direction == 0 && pairing.guest.axes().front().direction == 0;
    if (are_maps != (merge_ == Merge::SomeMaps) || !explained_.emplace(first, second).second) return false;
    context_.refused(Rule::FuseDomain,
                     "cannot fuse " + both_loops(first, second) + (detail.empty() ? "" : ": " + detail),
                     origins(first, second), described(pairing, std::move(refusal)), candidate.bytes * place_.repeats);
    return false;
  }

  const Body body_;
  const Place& place_;
  PassContext& context_;
  Merge merge_;
  const Dataflow& dataflow_;
  std::vector<Nest> nests_;
  std::vector<std::unique_ptr<Group>> groups_;  // By representative.
  std::vector<std::size_t> versions_;
  // Such a node merges only after recomputation has had its turn: once merged, the old values would be out of reach.
  std::vector<bool> overwrites_input_;
  std::unique_ptr<Ordering> ordering_;
  std::size_t merges_ = 0;
  std::set<std::pair<std::size_t, std::size_t>> explained_;
};

}  // namespace

std::optional<Refusal> obstacle_to_merging(const Body& body, std::size_t first, std::size_t second, const Place& place,
                                           PassContext& context) {
  const std::optional<Refusal> as_maps = DomainFuser(body, place, context, Merge::SomeMaps).obstacle(first, second);
  if (!as_maps) return std::nullopt;
  return DomainFuser(body, place, context, Merge::Ordered).obstacle(first, second);
}

Body fuse_by_domain(const Body& body, const Place& place, PassContext& context, Merge merge) {
  Body parts = with_branches_distributed(body, context.analyses());
  const auto loops = std::ranges::count_if(parts.nodes, [](const NodePtr& node) { return holds_loop_directly(*node); });
  if (loops == 0 || (merge == Merge::Embed ? std::ssize(parts.nodes) : loops) < 2) return body;
  return DomainFuser(std::move(parts), place, context, merge).fuse().value_or(body);
}

}  // namespace sdfuse::core
