#pragma once

#include <optional>
#include <string>
#include <vector>
#include "analysis/bounds/numeric.h"
#include "analysis/estimate/estimate.h"
#include "graph/names.h"
#include "passes/options.h"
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

  void note(const Origin& origin, std::string message);
  void add(Remark remark) { remarks_.push_back(std::move(remark)); }
  std::vector<Remark> take_remarks() { return std::move(remarks_); }

 private:
  const Program& program_;
  const MemoryBudget& budget_;
  const Options& options_;
  Estimate estimate_;
  Analyses analyses_;
  NameSupply names_;
  std::optional<Bounds> bounds_;
  std::vector<Remark> remarks_;
};

}  // namespace sdfuse::core
