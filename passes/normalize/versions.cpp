#include "passes/normalize/versions.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "analysis/estimate/prices.h"
#include "analysis/liveness.h"
#include "graph/extremes.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "graph/print.h"
#include "passes/normalize/crossings.h"
#include "passes/normalize/normalize.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

/// That `part` has a constant value: a test of a switch, or a step.
struct Guess {
  Expr part;
  Expr value;

  bool operator==(const Guess&) const = default;
  bool is_test() const { return part.type() == Type::Bool; }
  Expr condition() const {
    if (is_test()) return value.is_true() ? part : negation(part);
    return equal(part, value);
  }
};

NodePtr with_value(const NodePtr& node, const Expr& part, const Expr& value) {
  return rewrite_exprs(node, [&](const Expr& expr) {
    return transform(expr, [&](const Expr& each) { return each == part ? value : each; });
  });
}

template <typename Item>
void add_once(std::vector<Item>& items, Item item) {
  if (std::ranges::count(items, item) == 0) items.push_back(std::move(item));
}

class VersionSearch {
 public:
  VersionSearch(const Sequence& sequence, std::size_t position)
      : node_(sequence[position]), place_(sequence.place), context_(sequence.context) {
    for (const ContainerPtr& local : sequence.body.locals) {
      const Dataflow::Users* users = sequence.dataflow().users_of(local->name);
      if (users != nullptr && users->back().position == position) scratch_.insert(local->name);
    }
    for_each_node(*node_, [&](const Node& node) {
      if (const auto* loop = node.as<Loop>()) indices_.insert(loop->index);
    });
  }

  /// The transients of the sequence that only this node uses.
  static std::vector<ContainerPtr> own_transients(const Sequence& sequence, std::size_t position) {
    std::vector<ContainerPtr> locals = sequence.body.locals;
    std::erase_if(locals, [&](const ContainerPtr& local) {
      const Dataflow::Users* users = sequence.dataflow().users_of(local->name);
      return users == nullptr || users->size() > 1 || users->front().position != position;
    });
    return locals;
  }

  std::optional<Version> find() {
    const Crossings crossings = crossings_of(node_, context_.effects(node_), place_.facts, context_, false, scratch_);
    if (crossings.obstacles.empty()) return std::nullopt;
    const StorageEffects& obstacle = *crossings.obstacles.front().storage;
    if (const auto ranges = scratch_.contains(obstacle.storage) ? needed_ranges(node_, place_.facts) : std::nullopt) {
      return version_under(*ranges, node_, node_);
    }
    for (const Guess& guess : guesses_for(obstacle)) {
      Facts facts = place_.facts;
      if (constrains_indices(guess.condition())) facts.push_back(guess.condition());
      const NodePtr special = with_value(node_, guess.part, guess.value);
      const std::optional<Facts> ranges = needed_ranges(special, facts);
      if (!ranges) continue;
      // Otherwise the loop that stands by is unchanged, and only facts can keep it from being guessed again.
      const bool is_decided = guess.is_test() && ranges->empty();
      if (!is_decided && !constrains_indices(guess.condition())) continue;
      Facts conditions{guess.condition()};
      conditions.insert(conditions.end(), ranges->begin(), ranges->end());
      return version_under(conditions, special,
                           is_decided ? with_value(node_, guess.part, negation(guess.value)) : node_);
    }
    return std::nullopt;
  }

 private:
  Version version_under(const Facts& conditions, const NodePtr& special, const NodePtr& otherwise) const {
    Version version{Expr::boolean(true), special, otherwise, option_for(conditions)};
    Facts facts = place_.facts;
    for (const Expr& condition : conditions) {
      version.condition = both(version.condition, condition);
      if (constrains_indices(condition)) facts.push_back(condition);
    }
    const Effects effects(special);
    const Setting setting = setting_in(effects, context_.solver(), facts);
    for (const StorageEffects& storage : effects.storages()) {
      if (scratch_.contains(storage.storage) && find_crossing(setting, storage, {.loop = special->as<Loop>()}) &&
          exposed_read(setting, storage, 1) == nullptr) {
        version.scratch.push_back(storage.container);
      }
    }
    return version;
  }

  bool is_given(const Expr& expr) const {
    const auto is_index = [&](const Expr& part) {
      return part.is(Op::Variable) &&
             (indices_.contains(part.name()) || std::ranges::count(place_.indices, part.name()) > 0);
    };
    return is_bound_like(expr) && !expr.is(Op::Constant) && !any_part(expr, is_index);
  }

  std::vector<Guess> guesses_for(const StorageEffects& obstacle) const {
    std::vector<Guess> guesses;
    for (const Site* site : obstacle.sites()) {
      for (const Scope* scope : scopes_of(*site)) {
        const auto* branch = scope->node->as<Branch>();
        if (branch == nullptr || !is_given(branch->condition)) continue;
        for (const bool value : {true, false}) add_once(guesses, {branch->condition, Expr::boolean(value)});
      }
      for_each_part(site->memlet, [&](const Expr& product) {
        if (!product.is(Op::Mul) || product.type() != Type::I64 || is_given(product)) return;
        for (const Expr& step : flatten(Op::Mul, product)) {
          // What cannot be negative is the length of a row.
          if (!is_given(step) || context_.solver().proves(place_.facts, at_least(step, Expr::integer(0)))) continue;
          for (const int value : {1, -1}) add_once(guesses, {step, Expr::integer(value)});
        }
      });
    }
    guesses.resize(std::min(guesses.size(), tuning::kMostGuesses));
    return guesses;
  }

  /// The weakest claims that inner loops are not empty under which the loop could be a map.
  std::optional<Facts> needed_ranges(const NodePtr& loop, const Facts& known) const {
    const Effects effects(loop);
    const auto suffices = [&](Facts facts) {
      facts.insert(facts.end(), known.begin(), known.end());
      return !context_.solver().is_impossible(facts) &&
             crossings_of(loop, effects, facts, context_, false, scratch_).obstacles.empty();
    };
    std::vector<std::pair<Expr, Expr>> ranges;
    for_each_node(loop->as<Loop>()->body, [&](const Node& node) {
      const auto* inner = node.as<Loop>();
      if (inner == nullptr || ranges.size() == tuning::kMostGuesses) return;
      const auto [low, high] =
          inner->step > 0 ? std::pair(inner->begin, inner->end) : std::pair(inner->end, inner->begin);
      if (is_given(less(low, high)) && constrains_indices(less(low, high))) add_once(ranges, {low, high});
    });
    Facts claims;
    for (const auto& [low, high] : ranges) claims.push_back(greater(high, low));
    if (!suffices(claims)) return std::nullopt;
    for (std::size_t i = 0; i < claims.size(); ++i) {
      for (const Expr& weaker : {Expr::boolean(true), at_least(ranges[i].second, ranges[i].first)}) {
        const Expr stronger = std::exchange(claims[i], weaker);
        if (suffices(claims)) break;
        claims[i] = stronger;
      }
    }
    std::erase_if(claims, [](const Expr& claim) { return claim.is_true(); });
    return claims;
  }

  static std::string option_for(const Facts& conditions) {
    std::vector<std::string> options;
    for (const Expr& condition : conditions) {
      const Expr plain =
          transform(condition, [](const Expr& part) { return limited_operand(part) ? limited_operand(part) : part; });
      if (!plain.has_load()) add_once(options, fmt::format("--assume '{}'", to_string(plain)));
      for_each_part(plain, [&](const Expr& part) {
        if (part.is(Op::Load)) add_once(options, fmt::format("-D {}=VALUE", part.name()));
      });
    }
    return fmt::format("{}", fmt::join(options, " "));
  }

  const NodePtr& node_;
  const Place& place_;
  PassContext& context_;
  std::set<std::string> scratch_;  // The transients that nothing uses after the loop.
  std::set<std::string> indices_;
};

}  // namespace

std::optional<Version> parallel_version(const Sequence& sequence, std::size_t position) {
  const NodePtr& node = sequence[position];
  if (sequence.place.maps > 0 || !could_be_map(*node) || breaks_out(node->as<Loop>()->body) ||
      sequence.context.effects(node).has_call()) {
    return std::nullopt;
  }
  return VersionSearch(sequence, position).find();
}

Answer plan_specialize(const Sequence& sequence, std::size_t position) {
  const NodePtr& node = sequence[position];
  PassContext& context = sequence.context;
  if (!could_be_map(*node) || !context.allows(Rule::Parallelize) || !context.allows(Rule::Privatize) ||
      code_size(*node) > tuning::kLargestVersionedLoop)
    return {};
  // Fusion may put a short map in order again, and would then merge the versions.
  if (trip_count(*node->as<Loop>()).as_int().value_or(INT64_MAX) <= tuning::kLongestShortLoop) return {};
  const std::optional<Version> version = parallel_version(sequence, position);
  if (!version) return {};
  return Plan{{Rule::Specialize,
               fmt::format("{} has a version for {}", describe(*node), to_string(version->condition)),
               {node->origin}},
              [=, own = VersionSearch::own_transients(sequence, position), &names = context.names()](Edits& edits) {
                for (const ContainerPtr& local : own) edits.remove(*local);
                const Loop& special = *version->then->as<Loop>();
                Body then = around(node->origin, special, with_own_copies(special.body, version->scratch, names));
                then.locals = own;
                const Branch both{version->condition, then, with_fresh_names({own, {version->otherwise}}, names)};
                edits.replace(position, body_of({make_node(node->origin, both)}));
              }};
}

}  // namespace sdfuse::core
