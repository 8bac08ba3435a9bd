#include "analysis/liveness.h"

#include <algorithm>

#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

// The union of more pieces than this is rarely decided within ISL's budget.
constexpr std::size_t kMostPieces = 12;

/// Collects the ways in which the element of one access may have been written.
class Coverage {
 public:
  Coverage(const Setting& setting, const Site& access)
      : setting_(setting), access_(access), instance_(instance_of(access, setting.changes, {.all_conditions = true})) {
    facts_ = instance_.facts;
    facts_.insert(facts_.end(), setting.facts.begin(), setting.facts.end());
    // An unknown subscript is still in bounds.
    for (std::size_t d = 0; d < instance_.subscripts.size(); ++d) {
      Expr& subscript = instance_.subscripts[d];
      if (!subscript) subscript = Expr::variable(primed(primed(std::to_string(d))));
      facts_.push_back(at_least(subscript, Expr::integer(0)));
      facts_.push_back(less(subscript, access.memlet.container()->shape[d]));
    }
  }

  /// Adds the executions of `write` below the scopes that it shares, in an earlier iteration of `earlier_in` if given.
  void add(const Site& write, int shared_depth, const Loop* earlier_in = nullptr) {
    if (write.use != Use::Write || write.memlet.name() != access_.memlet.name() || pieces_.size() >= kMostPieces)
      return;
    Instance instance = instance_of(write, setting_.changes, {shared_depth, true, true});
    if (!instance.is_exact) return;
    for (std::size_t d = 0; d < instance.subscripts.size(); ++d) {
      const Expr same = equal(instance.subscripts[d], instance_.subscripts[d]);
      if (same.is_false()) return;
      instance.facts.push_back(same);
    }
    if (earlier_in != nullptr) {
      const Expr now = Expr::variable(earlier_in->index);
      instance.facts.push_back(earlier_in->step > 0 ? less(instance.rename(now), now)
                                                    : greater(instance.rename(now), now));
    }
    is_plain_ = is_plain_ || std::ranges::all_of(instance.facts, &Expr::is_true);
    pieces_.push_back({std::move(instance.indices), std::move(instance.facts)});
  }

  bool is_complete() const { return is_plain_ || setting_.solver.covers(facts_, pieces_); }

 private:
  const Setting& setting_;
  const Site& access_;
  Instance instance_;
  Facts facts_;
  std::vector<Solver::Exists> pieces_;
  bool is_plain_ = false;  // One write names the very element, unconditionally.
};

}  // namespace

bool is_written_before(const Setting& setting, const Site& read, std::span<const Site> writes, int pinned_depth) {
  Coverage coverage(setting, read);
  const std::vector<const Scope*> around_read = scopes_of(read);
  const auto shared_depth = [&](const Site& write) {
    return static_cast<int>(std::ranges::mismatch(around_read, scopes_of(write)).in1 - around_read.begin());
  };
  for (const Site& write : writes) {
    if (write.order < read.order && shared_depth(write) >= pinned_depth) coverage.add(write, shared_depth(write));
  }
  for (const Site& write : writes) {
    for (int depth = pinned_depth; depth < shared_depth(write); ++depth) {
      const auto* loop = around_read[depth]->node->as<Loop>();
      if (loop != nullptr && !loop->is_map()) coverage.add(write, depth, loop);
    }
  }
  return coverage.is_complete();
}

const Site* exposed_read(const Setting& setting, const StorageEffects& storage, int pinned_depth) {
  for (const Site* site : storage.sites()) {
    if (reads(site->use) && !is_written_before(setting, *site, storage.writes, pinned_depth)) return site;
  }
  return nullptr;
}

bool is_covered_by(const Setting& setting, const Site& access, std::span<const Site* const> writes) {
  Coverage coverage(setting, access);
  for (const Site* write : writes) coverage.add(*write, 0);
  return coverage.is_complete();
}

bool is_surely_read(const Body& body, const Expr& memlet) {
  return std::ranges::any_of(body.nodes, [&](const NodePtr& node) {
    bool found = false;
    for_each_expr(*node, [&](const Expr& expr, Use use) { found |= reads(use) && always_evaluates(expr, memlet); });
    return found;
  });
}

bool is_surely_written(const Body& body, const Expr& memlet) {
  return std::ranges::any_of(body.nodes, [&](const NodePtr& node) {
    return node->as<Tasklet>() != nullptr && node->as<Tasklet>()->target == memlet;
  });
}

}  // namespace sdfuse::core
