#pragma once

#include <set>
#include <string>
#include <vector>

#include "graph/node.h"

namespace sdfuse::core {

/// What a node needs in order to become a function of its own.
struct Captures {
  struct Storage {
    ContainerPtr container;
    bool written = false;
  };
  std::vector<Storage> containers;     ///< Declared outside the node, in order of first use.
  std::vector<std::string> variables;  ///< Symbols and outer indices, also those in strides, sorted.
  std::set<int> slots;                 ///< Of the workspace transients declared inside the node.
};
/// `sizes` are further expressions of symbols that its code will hold.
Captures captures_of(const Node& node, const std::vector<Expr>& sizes = {});

}  // namespace sdfuse::core
