#pragma once

#include <span>
#include <vector>

#include "analysis/effects.h"

namespace sdfuse::core {

/// What may run on the way to one access, within the scopes around it. Depths count from 1, as Scope::depth does.
class Approach {
 public:
  explicit Approach(const Site& site) : site_(site), scopes_(scopes_of(site)) {}

  const std::vector<const Scope*>& scopes() const { return scopes_; }
  /// Whether the container may be written between entering the scope at `depth` and the access.
  bool is_written_inside(int depth, const Container& container) const;
  /// The same from the start of `node`, which stands in the body of that scope.
  bool is_written_since(int depth, const Node& node, const Container& container) const;
  /// The constant that a scalar has at the access, if one arm of `branch`, which stands there, has run before it.
  Expr constant_after(int depth, const Node& branch, bool otherwise, const Container& scalar) const;

 private:
  std::span<const NodePtr> nodes_before(int depth) const;

  const Site& site_;
  std::vector<const Scope*> scopes_;
};

}  // namespace sdfuse::core
