#pragma once

#include <string>
#include <unordered_set>

#include "analysis/effects.h"
#include "analysis/values/flow.h"

namespace sdfuse::core {

/// Which values are the same in all iterations of a map, if these run side by side in lanes.
class Uniformity : FlowWalk {
 public:
  explicit Uniformity(const NodePtr& map);

  bool is_uniform(const Expr& expr) const;
  /// Whether the lanes find their elements through data that differ between them.
  bool is_gather(const Expr& memlet) const;
  /// Whether it is declared in the map.
  bool is_local(const std::string& name) const { return locals_.contains(name); }
  /// Whether it is declared in the map, and holds the same in all lanes.
  bool is_uniform_local(const std::string& name) const { return locals_.contains(name) && !varying_.contains(name); }
  /// Whether all lanes that reach this loop, while or branch take the same way through it.
  bool has_uniform_control(const Node& node) const;
  /// Whether all lanes enter the loop alike, but may leave it at different times: a counted loop of statements and
  /// branches, or a while around loops that they all take alike.
  bool differs_by_exits(const Node& node) const;
  /// Makes known a new transient that differs between lanes.
  void add_varying(const std::string& name);

 private:
  NodePtr visit(const NodePtr& node) override;

  std::string index_;
  Effects effects_;
  std::unordered_set<std::string> locals_;
  std::unordered_set<std::string> varying_;
  bool has_diverged_ = false;
};

}  // namespace sdfuse::core
