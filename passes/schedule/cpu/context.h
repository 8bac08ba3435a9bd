#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "analysis/analyses.h"
#include "analysis/bounds/numeric.h"
#include "graph/names.h"
#include "graph/remark.h"
#include "passes/options.h"
#include "passes/storage/budget.h"

namespace sdfuse::core::cpu {

/// What all steps of the CPU schedule share.
struct Context {
  const Program& program;
  const Options& options;
  Analyses analyses;
  NameSupply names;
  std::vector<Remark> remarks;
  const MemoryBudget& budget;

  /// Otherwise outermost maps go on threads as they are written, and nothing else changes.
  bool is_tuning() const { return options.optimize && !options.disabled.contains(Rule::Schedule); }
};

/// What is known where a node stands.
struct Place {
  Facts facts;
  /// Likely values of symbols, enclosing indices and some scalars. They steer choices only.
  Sizes typical;
  /// The accesses of the enclosing grid map to storage that its threads share. Null outside one.
  const Effects* shared = nullptr;
  const Bounds* bounds = nullptr;  ///< Null once the schedule is made.

  static Place outermost(const Program& program, const Options& options);
  /// The place of one of the bodies of a node that stands here.
  Place inside(const Node& node, const Body& body) const;

  std::optional<std::int64_t> likely(const Expr& expr) const;
  /// The likely trip count of a loop that stands here, at least 1.
  std::int64_t trips(const Loop& loop) const;
  /// The likely operations of one execution of a node that stands here.
  double work(const Node& node) const;
};

/// Schedules a map that stands at a place.
using MapScheduler = std::function<Body(const NodePtr&, const Place&)>;

/// Replaces each block map in a body that stands at `place`.
Body map_vector_loops(const Body& body, const Place& place, const MapScheduler& schedule);

}  // namespace sdfuse::core::cpu
