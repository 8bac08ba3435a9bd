#pragma once

#include <cstddef>
#include <string>
#include <unordered_set>
#include <vector>

#include "analysis/analyses.h"
#include "analysis/dataflow/dataflow.h"
#include "analysis/estimate/cost.h"
#include "graph/names.h"
#include "graph/remark.h"
#include "passes/options.h"
#include "passes/place.h"
#include "passes/vocabulary.h"

namespace sdfuse::core {

/// What the passes share while they optimize one program.
class PassContext {
 public:
  PassContext(const Program& program, const Options& options);

  const Options& options() const { return options_; }
  const CostModel& costs() const { return costs_; }
  Place outermost() const { return {costs_.estimate()}; }
  Analyses& analyses() { return analyses_; }
  Solver& solver() { return analyses_.solver(); }
  const Effects& effects(const NodePtr& node) { return analyses_.effects(node); }
  const Dataflow& dataflow(const Body& body, const Place& place);
  NameSupply& names() { return names_; }

  /// Estimates anew from the program as it now is. Returns whether that changes anything.
  bool refresh_estimate(const Program& program);

  /// Whether one more rewrite by this rule is allowed.
  bool allows(Rule rule) const;
  /// Notes a plan's remark as applied, unless its rule is not allowed, it is vetoed or only refusals are wanted.
  bool approve(Remark proposal);
  /// For a pass that sweeps the whole program as one rewrite: `after`, with a remark if it differs from `before`.
  Body swept(Rule rule, const char* message, const Body& before, Body after);

  /// Refusals are worth describing only once nothing more applies. Until then they are dropped.
  bool is_explaining() const { return is_explaining_; }
  void set_explaining(bool on) { is_explaining_ = on; }
  void refused(Remark remark);

  bool has_applied(Rule rule, const Origin& node) const;
  /// The applied rewrites in order, then each refusal once, in the source's words, the weightiest first.
  std::vector<Remark> take_remarks(const Program& optimized);
  void set_source(const Program& source) { vocabulary_ = Vocabulary(source); }
  std::string written_index(const Node& loop) const { return vocabulary_.index_of(loop); }

  /// Marks of nodes of the input. They guard rewrites that another may undo.
  bool was_tried(const Origin& origin) const { return tried_.contains(origin.id); }
  void mark_tried(const Origin& origin) { tried_.insert(origin.id); }

  /// Whether updates through `resolve` may change their order without breaking the floating-point mode's promise.
  bool may_reorder(Op resolve, Type type) const;
  /// Whether the node holds a reduction in tree order, whose loops must keep their ranges and nesting.
  bool has_tree_order(const Node& node) const;

 private:
  const Options& options_;
  CostModel costs_;
  Analyses analyses_;
  NameSupply names_;
  Vocabulary vocabulary_;
  std::vector<Remark> applied_;
  std::vector<Remark> refused_;
  std::unordered_set<std::string> vetoed_;
  std::unordered_set<int> tried_;
  bool is_explaining_ = false;
  bool any_tree_order_ = false;
};

/// The refusal of `proposal`, if Options::veto forbids it.
std::optional<Remark> veto_of(const Options& options, const Remark& proposal);

/// A rewrite of one sequence.
using ScopePass = Body (*)(const Body&, const Place&, PassContext&);

/// `the loop over i at file:3`, or `the statement at file:4`, for messages.
std::string describe(const Node& node);

}  // namespace sdfuse::core
