#pragma once

#include <optional>

#include "analysis/analyses.h"
#include "analysis/instance.h"
#include "graph/remark.h"

// Which executions of two accesses touch the same element. Every legality test of the passes is a question asked here.
namespace sdfuse::core {

/// Where a question is asked.
struct Setting {
  Solver& solver;
  const Facts& facts;  ///< What holds around both accesses.
  Changes changes;
};

/// For questions about the accesses of one summary, which must outlive the setting.
inline Setting setting_in(const Effects& effects, Solver& solver, const Facts& facts) {
  return {solver, facts, [&effects](const Container& container) { return effects.changes(container); }};
}

/// The pairs of executions of two sites on one piece of storage that touch the same element.
class Overlap {
 public:
  /// For sites of two different nodes of a sequence.
  Overlap(const Setting& setting, const Site& first, const Site& second) : Overlap(setting, first, second, {}) {}
  /// For sites of one summary, whose loops the two executions run through independently, but for `same`.
  static Overlap within(const Setting& setting, const Site& first, const Site& second,
                        std::span<const Loop* const> same = {}) {
    return {setting, first, second, {.primed = true, .unprimed = same}};
  }

  /// An expression of the second site's indices, as this object's conditions must spell it.
  Expr at_second(const Expr& expr) const { return second_instance_.rename(expr); }
  /// Keeps the pairs that meet the condition.
  void restrict(const Expr& condition) { facts_.push_back(condition); }

  bool is_empty() const { return solver_->is_impossible(facts_); }
  Range range(const Expr& value) const { return solver_->range(facts_, value); }
  /// Names the container and both accesses, with one of the pairs.
  Refusal refusal() const;

 private:
  Overlap(const Setting& setting, const Site& first, const Site& second, const InstanceOptions& for_second);
  std::string witness() const;

  Solver* solver_;
  const Site* first_;
  const Site* second_;
  Instance first_instance_;
  Instance second_instance_;
  Facts facts_;
};

AccessNote note_of(const Site& site);

/// The one value that `second_time - first_time` can have where the sites touch the same element, if their subscripts
/// alone decide it. It settles most pairs without the solver.
std::optional<std::int64_t> uniform_distance(const Setting& setting, const Site& first, const Expr& first_time,
                                             const Site& second, const Expr& second_time);
/// Whether some subscript of the two differs by a constant other than 0. They must be in one iteration of all loops
/// that these subscripts use.
bool are_apart(const Expr& first_memlet, const Expr& second_memlet);

/// Whether two nodes of a sequence must keep their order because of this storage.
bool must_keep_order(const Setting& setting, const StorageEffects& first, const StorageEffects& second);

/// The values of `to - from` wherever a node depends on an earlier one, each expression being of its node's indices.
struct Distances {
  Range all = Range::none();
  std::optional<std::int64_t> through_transient;  ///< One that is constant, and concerns a transient.
};
Distances distances_between(const Setting& setting, const Effects& earlier, const Expr& from, const Effects& later,
                            const Expr& to);

/// Whether all accesses agree on a subscript that tells the iterations of `index` apart. No solver is needed for it.
bool is_partitioned_by(const StorageEffects& storage, const std::string& index, const Changes& changes);

/// Pairs of accesses to `storage`, one a write, in different iterations of `loop`. If `outer` is given, the first is
/// also in an earlier iteration of that loop. With `backward_only` the second is in an earlier iteration of `loop`. The
/// sites come from a summary that holds the loops; loops around them in it count as running independently.
struct CrossingQuery {
  const Loop* loop = nullptr;
  const Loop* outer = nullptr;
  bool backward_only = false;
  std::span<const Loop* const> same;  ///< Both accesses are in one iteration of these.
};
std::optional<Overlap> find_crossing(const Setting& setting, const StorageEffects& storage, const CrossingQuery& query);

/// That the loop comes to the index `a` before `b`.
Expr precedes(const Loop& loop, const Expr& a, const Expr& b);

}  // namespace sdfuse::core
