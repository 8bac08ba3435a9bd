#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/bounds/numeric.h"
#include "analysis/estimate/estimate.h"
#include "graph/names.h"
#include "passes/loops/band.h"
#include "passes/optimize.h"
#include "passes/place.h"
#include "passes/storage/budget.h"

namespace sdfuse::core {

/// What all steps of a schedule share.
class ScheduleContext {
 public:
  /// The program's names must be unique. All three must outlive the context.
  ScheduleContext(const Program& program, const MemoryBudget& budget, const Options& options);

  const Program& program() const { return program_; }
  const Options& options() const { return options_; }
  const MemoryBudget& budget() const { return budget_; }
  const Estimate& estimate() const { return estimate_; }
  Analyses& analyses() { return analyses_; }
  NameSupply& names() { return names_; }
  const Bounds& bounds() { return bounds_ ? *bounds_ : bounds_.emplace(program_); }

  /// Otherwise maps go on the target as they are written, and nothing else changes.
  bool is_tuning() const { return options_.optimize && !options_.disabled.contains(Rule::Schedule); }
  /// Whether the expression is in terms of symbols alone, as a shape must be.
  bool is_size(const Expr& expr) const;
  /// The expression's value, if the hints give it.
  std::optional<std::int64_t> hinted(const Expr& expr) const { return evaluate(expr, options_.hints); }

  std::string fresh(const std::string& wanted) { return names_.fresh(wanted); }
  ContainerPtr transient(const std::string& wanted, Type type, std::vector<Expr> shape = {},
                         Space space = Space::Unassigned);

  /// The value of one choice for the kernel of this node: `own`, unless Options::choices has another. That must be
  /// among `allowed`, all of which keep the promise of Options::fp.
  std::int64_t choose(const Origin& origin, const std::string& name, std::int64_t own,
                      const std::vector<std::int64_t>& allowed);
  bool choose(const Origin& origin, const std::string& name, bool own) {
    return choose(origin, name, own ? 1 : 0, {0, 1}) != 0;
  }
  /// Moves the loop that is chosen to the innermost place.
  void choose_innermost(Band& band);

  void note(const Origin& origin, std::string message);
  void add(Remark remark) { remarks_.push_back(std::move(remark)); }
  /// With the remarks and the choices.
  Optimized result(Program scheduled);

 private:
  const Program& program_;
  const MemoryBudget& budget_;
  const Options& options_;
  Estimate estimate_;
  Analyses analyses_;
  NameSupply names_;
  std::optional<Bounds> bounds_;
  std::vector<Remark> remarks_;
  Choices chosen_;
  Choices alternatives_;
};

}  // namespace sdfuse::core
