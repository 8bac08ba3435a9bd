#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "analysis/effects.h"
#include "analysis/solver/solver.h"

namespace sdfuse::core {

/// Whether a container's contents may differ between the accesses that a question is about.
using Changes = std::function<bool(const Container&)>;

/// The conditions under which a scope's body runs. A while or a break may stop it sooner.
Facts conditions_of(const Scope& scope);
/// Whether the solver can learn something about integers from the condition, and may trust its arithmetic.
bool constrains_indices(const Expr& condition);
/// Whether the solver may be given the condition, if only as an opaque one.
bool is_trusted(const Expr& condition);
/// A while, or a loop with a break.
bool may_stop_early(const Node& node);
bool is_steady(const Expr& expr, const Changes& changes);

/// One execution of a site, in terms that the solver may be given.
struct Instance {
  Facts facts;                       ///< What holds when it runs.
  std::vector<Expr> subscripts;      ///< Absent where the subscript could be anything.
  std::vector<std::string> indices;  ///< Its own variables.
  Substitution renamed;              ///< From the program's index names to those.

  Expr rename(const Expr& expr) const { return renamed.empty() ? expr : substitute(expr, renamed); }
};

struct InstanceOptions {
  bool primed = false;                    ///< Rename its own indices, to relate two executions inside one loop.
  std::span<const Loop* const> unprimed;  ///< Both executions are in one iteration of these.
};

/// Absent where a subscript could be anything.
std::vector<Expr> known_subscripts(const Site& site, const Changes& changes);
Instance instance_of(const Site& site, const Changes& changes, const InstanceOptions& options = {});
std::string primed(const std::string& index);

/// Conditions that hold when both instances touch one element. Flattened subscripts such as `i * N + j` are taken apart
/// where `facts` show that the inner part stays within its row.
Facts same_element(Solver& solver, const Facts& facts, const Instance& a, const Instance& b);

}  // namespace sdfuse::core
