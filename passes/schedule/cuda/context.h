#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/effects.h"
#include "graph/names.h"
#include "graph/remark.h"
#include "passes/options.h"
#include "passes/storage/budget.h"

namespace sdfuse::core::cuda {

/// What all steps of the CUDA schedule share. Estimates steer choices; they never decide what is legal.
class Context {
 public:
  Context(const Program& program, const MemoryBudget& budget, const Options& options);

  const Options& options() const { return options_; }
  const MemoryBudget& budget() const { return budget_; }
  std::string fresh(const std::string& wanted) { return names_.fresh(wanted); }
  NameSupply& names() { return names_; }
  ContainerPtr transient(const std::string& wanted, Type type, std::vector<Expr> shape = {},
                         Space space = Space::Unassigned);

  /// Whether the expression is in terms of symbols alone, as a shape must be.
  bool is_size(const Expr& expr) const;
  /// Whether the hints give the expression's value.
  bool is_hinted(const Expr& expr) const;
  double estimate(const Expr& expr) const;
  double trips(const Loop& loop) const;
  /// The estimated number of tasklets executed.
  double work(const Node& node) const;
  double work(const Body& body) const;

  void note(const Origin& origin, std::string message);
  void add(Remark remark) { remarks_.push_back(std::move(remark)); }
  std::vector<Remark> take_remarks() { return std::move(remarks_); }

 private:
  double estimate(const Expr& expr, bool is_added) const;

  const Options& options_;
  const MemoryBudget& budget_;
  NameSupply names_;
  std::set<std::string> symbols_;
  std::vector<Remark> remarks_;
};

/// Whether the node surely executes at most `limit` tasklets.
bool is_short(const Node& node, std::int64_t limit);

}  // namespace sdfuse::core::cuda
