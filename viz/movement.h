#pragma once

#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/node.h"

// The memlets of a scope as seen from outside it. They are for display: no legality rests on them.
namespace sdfuse::core::viz {

/// From `first` to `last`, inclusive.
struct Interval {
  Expr first;
  Expr last;

  bool operator==(const Interval&) const = default;
};
using Subset = std::vector<Interval>;

struct Memlet {
  ContainerPtr container;
  std::vector<Subset> subsets;  ///< A leaf has one for each distinct element; a scope has one box around all.
  std::optional<Op> resolve;
  bool overwrites = false;  ///< It surely replaces the whole value, which is only ever known of a scalar.
};
using Memlets = std::map<std::string, Memlet>;

/// What moves between some nodes and the containers that are declared outside them.
struct Movement {
  Memlets reads;  ///< Without scalars that the nodes overwrite first.
  Memlets writes;
  bool is_fence = false;  ///< They keep their place among their siblings, whatever data those touch.
};

/// Remembers the movement of each node, which must outlive it.
class Movements {
 public:
  const Movement& of(const Node& node);
  Movement of(std::span<const NodePtr> sequence);

 private:
  Movement of(const Body& body);
  Movement summarize(const Node& node);

  std::unordered_map<const Node*, Movement> known_;
};

/// Such as `[0:K, i + 1]`. Empty for a scalar.
std::string to_string(const Subset& subset);

}  // namespace sdfuse::core::viz
