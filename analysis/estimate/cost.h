#pragma once

#include "analysis/effects.h"
#include "analysis/estimate/estimate.h"
#include "analysis/target.h"
#include "graph/program.h"

namespace sdfuse::core {

/// What a program costs on one machine, in bytes of memory traffic that take the same time.
class CostModel {
 public:
  CostModel(const Machine& machine, Estimate estimate) : machine_(machine), estimate_(std::move(estimate)) {}

  const Machine& machine() const { return machine_; }
  const Estimate& estimate() const { return estimate_; }

  double iterations(const Loop& loop) const { return static_cast<double>(estimate_.trips(loop)); }
  double bytes(const Container& container) const { return estimate_.bytes(container); }

  /// How often the site runs in one execution of its summarized subtree.
  double executions(const Site& site) const;
  /// The bytes of distinct elements that the sites touch in one such execution.
  double footprint(const Site& site) const;
  double footprint(const std::vector<Site>& sites) const;
  /// The bytes read plus the bytes written, if each element moves once.
  double traffic(const StorageEffects& storage) const;
  double traffic(const Effects& effects) const;
  /// Of all nodes in turn, with what ordered loops move again.
  double total_traffic(const Body& body) const;

  /// The price, in bytes, of the arithmetic of one execution. Equal subexpressions count once.
  double work(const Body& body) const;

 private:
  Machine machine_;
  Estimate estimate_;
};

/// The estimated memory traffic of one call: each outermost map moves the elements that it touches once, and private
/// arrays too large to stay near count as well.
double traffic_bytes(const Program& program, const CostModel& costs);

}  // namespace sdfuse::core
