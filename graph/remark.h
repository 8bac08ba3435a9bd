#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/node.h"

namespace sdfuse::core {

/// The rewrites, each of which can be disabled by name.
enum class Rule : std::uint8_t {
  Simplify,
  DeadCode,
  Unroll,
  Privatize,
  Parallelize,
  Specialize,
  Delinearize,
  Lift,
  FuseDomain,
  FuseInit,
  Recompute,
  Tile,
  Pack,
  Shrink,
  Carry,
  Layout,
  Workspace,
  Schedule,
};

struct RuleInfo {
  Rule rule;
  std::string_view name;
  std::string_view summary;
};
std::span<const RuleInfo> all_rules();
std::string_view name_of(Rule rule);
std::optional<Rule> rule_named(std::string_view name);

/// Why a rule was not applied.
enum class Reason : std::uint8_t {
  Dependence,        ///< Two accesses to one element would change their order, or race.
  PathThroughThird,  ///< A third node must run between the two.
  DataDependent,     ///< A subscript or bound is not known until run time.
  MayAlias,
  SideEffects,
  EarlyExit,
  DomainsDiffer,     ///< No permutation, shift or reversal lines the loops up.
  InputOverwritten,  ///< Recomputing would read a value that has changed.
  NotInvertible,     ///< The element does not determine the iteration that writes it.
  ReductionOrder,    ///< The floating-point mode fixes an order that would change.
  LosesParallelism,
  Unprofitable,
  StillLive,  ///< Values are needed beyond the reach of a window.
  TargetLimit,
  Vetoed,   ///< By Options::veto.
  Unknown,  ///< ISL failed or ran out of its budget.
};
std::string_view name_of(Reason reason);

struct AccessNote {
  std::string text;  ///< Such as `write t[i + 1]`.
  Origin origin;
};

struct Refusal {
  Reason reason = Reason::Unknown;
  std::string container;
  std::vector<AccessNote> accesses;
  std::string witness;  ///< An offending pair of iterations.
  std::string remedy;   ///< What would lift the refusal, such as a -D.
};

struct Remark {
  Rule rule = Rule::Simplify;
  std::string message;
  std::vector<Origin> nodes;
  std::optional<Refusal> refusal;  ///< Absent if the rule was applied.
  double bytes = 0;                ///< The estimated traffic saved, or that a refusal leaves.
  double precedence = 0;           ///< Above 0 for a refusal that is the cause of most others. The highest comes first.
};

/// The remark in one line, with its places, accesses, witness and remedy.
std::string to_string(const Remark& remark);

}  // namespace sdfuse::core
