#pragma once

#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/bounds/subset.h"
#include "graph/node.h"

// The memlets of a scope as seen from outside it. No legality rests on them.
namespace sdfuse::core {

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

}  // namespace sdfuse::core
