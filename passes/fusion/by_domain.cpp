
#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "analysis/dataflow/dataflow.h"
#include "passes/fusion/merger.h"
#include "passes/loops/nest.h"
#include "passes/plan.h"
#include "passes/tuning.h"

// Which pairs of loops to ask the Merger about, and in which order.

namespace sdfuse::core {
namespace {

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

class DomainFuser {
 public:
  DomainFuser(Body body, const Place& place, PassContext& context, Merge merge)
      : merger_(std::move(body), place, context, merge),
        place_(place),
        context_(context),
        merge_(merge),
        dataflow_(merger_.dataflow()),
        overwrites_input_(dataflow_.size()) {
    for (const Dataflow::Users& list : dataflow_.users()) {
      const auto first_reader =
          std::ranges::find_if(list, [](const Dataflow::User& user) { return user.storage->writes.empty(); });
      for (auto user = first_reader; user != list.end(); ++user) {
        if (!user->storage->writes.empty() && !user->storage->container->is_scalar())
          overwrites_input_[user->position] = true;
      }
    }
  }

  std::optional<Body> fuse() {
    std::vector<Candidate> worklist = candidates();
    // What was refused is tried again once either side has grown.
    for (std::size_t merges_before = -1; merges_before != merger_.merges();) {
      merges_before = merger_.merges();
      std::erase_if(worklist, [&](Candidate& candidate) { return settle(candidate); });
    }
    return merger_.merges() > 0 ? std::optional(merger_.result()) : std::nullopt;
  }

 private:
  bool makes_transient(std::size_t node) const {
    return std::ranges::any_of(dataflow_.effects(node).storages(), [&](const StorageEffects& storage) {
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
    const bool is_launch = place_.maps == 0 && (merger_.has_map(first.position) || merger_.has_map(second.position));
    const bool can_pay = (is_launch && context_.costs().machine().launches_statements) ||
                         dataflow_.is_declared_here(first.storage->storage);
    return is_dependence && can_pay && (merger_.has_loop(first.position) || merger_.has_loop(second.position));
  }

  void add_candidates(const Dataflow::Users& list, std::vector<Candidate>& found) const {
    std::vector<Dataflow::User> earlier;
    std::optional<std::size_t> last_writer;
    const auto footprint = [&](const Dataflow::User& user) { return context_.costs().traffic(*user.storage); };
    for (const Dataflow::User& user : list) {
      if (!merger_.has_loop(user.position) && (merge_ != Merge::Embed || !merger_.is_statement(user.position)))
        continue;
      const auto pair_with = [&](const Dataflow::User& other) {
        if (!is_wanted(other, user)) return;
        const bool is_dependence = !other.storage->writes.empty() || !user.storage->writes.empty();
        const double saved =
            std::min(footprint(other), footprint(user)) * (user.storage->container->is_argument() ? 1 : 2);
        found.push_back({other.position, user.position, &user.storage->storage, saved, is_dependence, {-1, -1}});
      };
      const std::size_t nearby = earlier.size() - std::min(earlier.size(), tuning::kNearbyUsers);
      if (last_writer && *last_writer < nearby) pair_with(earlier[*last_writer]);
      std::for_each(earlier.begin() + static_cast<std::ptrdiff_t>(nearby), earlier.end(), pair_with);
      if (!user.storage->writes.empty()) last_writer = earlier.size();
      earlier.push_back(user);
    }
  }

  // Inside a loop, maps that share nothing still merge, so that the one that is left can move outward.
  void add_unrelated(std::vector<Candidate>& found) const {
    std::vector<std::size_t> earlier;
    for (std::size_t node = 0; node < dataflow_.size(); ++node) {
      if (!merger_.has_loop(node)) continue;
      for (std::size_t i = earlier.size() - std::min(earlier.size(), tuning::kNearbyUsers); i < earlier.size(); ++i) {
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
    std::erase_if(found, [](const Candidate& candidate) {
      return candidate.bytes <= tuning::kNegligibleSharedBytes && !candidate.is_dependence;
    });
    if (place_.is_nested && (merge_ == Merge::AllMaps || merge_ == Merge::SomeMaps)) add_unrelated(found);
    std::ranges::stable_sort(found, {},
                             [](const Candidate& c) { return std::tuple(-magnitude(c), !c.is_dependence, c.second); });
    return found;
  }

  /// Tries the candidate. Returns whether it is done with.
  bool settle(Candidate& candidate) {
    const auto [first, second] = merger_.groups_of(candidate.first, candidate.second);
    if (first == second || !context_.allows(Rule::FuseDomain)) return true;
    const std::pair versions(merger_.version(first), merger_.version(second));
    if (std::exchange(candidate.tried_at, versions) == versions) return false;

    Answer answer = merger_.query(first, second, candidate.shared);
    if (auto* refusal = std::get_if<Remark>(&answer)) {
      if (!explained_.emplace(first, second).second) return false;
      refusal->bytes = candidate.bytes * place_.repeats;
    }
    Edits none;
    return carry_out(std::move(answer), none, context_);
  }

  Merger merger_;
  const Place& place_;
  PassContext& context_;
  Merge merge_;
  const Dataflow& dataflow_;
  // Such a node merges only after recomputation has had its turn: once merged, the old values would be out of reach.
  std::vector<bool> overwrites_input_;
  std::set<std::pair<std::size_t, std::size_t>> explained_;
};

}  // namespace

Body fuse_by_domain(const Body& body, const Place& place, PassContext& context, Merge merge) {
  Body parts = with_branches_distributed(body, context.analyses());
  const auto loops = std::ranges::count_if(parts.nodes, [](const NodePtr& node) { return holds_loop_directly(*node); });
  if (loops == 0 || (merge == Merge::Embed ? std::ssize(parts.nodes) : loops) < 2) return body;
  return DomainFuser(std::move(parts), place, context, merge).fuse().value_or(body);
}

}  // namespace sdfuse::core
