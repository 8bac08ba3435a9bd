#pragma once

#include <map>
#include <set>
#include <string>

#include "analysis/effects.h"

namespace sdfuse::core {

// What the assertion that a loop is independent means for each container. Whether it is true, only a run can tell.

/// Which subscripts lead each iteration of a loop to elements of its own.
class Ownership {
 public:
  explicit Ownership(const Loop& loop);

  /// Whether every write has a subscript that stems from the index, as `k, i` and `list[i]` do.
  bool is_per_iteration(const StorageEffects& storage) const;

 private:
  bool stems_from_index(const Expr& expr) const;
  bool is_data(const Expr& expr) const;
  bool walks_own_range(const Loop& inner) const;

  const Loop& loop_;
  std::set<std::string> derived_;  ///< Indices and containers.
  std::set<std::string> loaded_;   ///< Scalars that hold data of arrays.
};

using Scratch = std::map<const Node*, std::set<std::string>>;
/// For each loop that is marked independent, the transients of which each iteration has a copy: those that it writes
/// neither per iteration nor only by updates, unless the code outside does nothing but read them.
Scratch scratch_of(const Body& program);

}  // namespace sdfuse::core
