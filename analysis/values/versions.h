#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/node.h"

namespace sdfuse::core {

/// Transient scalars in static single assignment form: each write and each join of paths makes a version.
/// Scalars, versions and scopes are numbered in the order in which a FlowWalk meets them.
struct Versions {
  static constexpr int kNone = -1;

  struct Version {
    int scalar = kNone;
    std::vector<int> inputs;  ///< Of a join, or the old value of an update.
    int scope = kNone;        ///< The innermost scope that must see it.
    bool is_undefined = false;
  };
  struct Occurrence {
    int version;
    bool is_read;
    /// For a read in an assignment to a tracked scalar: the version that this makes.
    int feeds = kNone;
  };
  struct Nesting {
    int parent = kNone;
    int depth = 0;
  };

  std::vector<ContainerPtr> scalars;
  std::vector<int> home;  ///< Per scalar, the scope that declares it.
  std::unordered_map<std::string, int> numbers;
  std::vector<Version> versions;
  std::vector<Nesting> scopes;
  std::vector<Occurrence> occurrences;  ///< One for each memlet of a scalar.

  /// Of the scalars that `body` declares, at any depth, those that `is_tracked`.
  static Versions of(const Body& body, const std::function<bool(const Container&)>& is_tracked);

  /// Of just these, as if they were declared outside it.
  static Versions of(const Body& body, const std::vector<ContainerPtr>& scalars);

  int common_scope(int a, int b) const;
  /// The versions that occur as `is_root` says, and all defined ones that flow into them, through joins and
  /// assignments.
  std::vector<int> flowing_into(const std::function<bool(const Occurrence&)>& is_root) const;
};

}  // namespace sdfuse::core
