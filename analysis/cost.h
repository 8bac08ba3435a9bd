#pragma once

#include <string>
#include <unordered_map>

#include "analysis/effects.h"
#include "analysis/target.h"
#include "graph/program.h"

namespace sdfuse::core {

/// Estimates of sizes, traffic and work. They steer choices and never decide legality.
class CostModel {
 public:
  /// The size of a symbol without a hint, and the length of a loop whose bounds are data.
  static constexpr double kDefaultSize = 1024;

  CostModel(const Machine& machine, Sizes hints) : machine_(machine), hints_(std::move(hints)) {}

  const Machine& machine() const { return machine_; }
  /// The likely value of a size or of a difference of bounds, at least 1.
  double extent(const Expr& size) const;
  double iterations(const Loop& loop) const;
  double bytes(const Container& container) const;

  /// How often the site runs in one execution of its summarized subtree.
  double executions(const Site& site) const;
  /// The bytes of distinct elements that the sites touch in one such execution.
  double footprint(const Site& site) const;
  double footprint(const std::vector<Site>& sites) const;
  /// The bytes read plus the bytes written, if each element moves once.
  double traffic(const StorageEffects& storage) const;
  double traffic(const Effects& effects) const;

  /// The price, in bytes, of the arithmetic of one execution. Equal subexpressions in a body count once.
  double work(const Node& node) const;
  double work(const Body& body) const;

 private:
  std::optional<double> likely_value(const Expr& expr) const;

  Machine machine_;
  Sizes hints_;
};

/// The estimated memory traffic of one call: each outermost map moves the elements that it touches once, and private
/// arrays too large to stay near count as well.
double traffic_bytes(const Program& program, const CostModel& costs);

}  // namespace sdfuse::core
