#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/traverse.h"
#include "passes/loops/accumulate.h"

namespace sdfuse::core {

/// Changes to one sequence, gathered so that it is rebuilt once for all of them.
/// Positions are those of the sequence's nodes.
class Edits {
 public:
  /// Puts any number of nodes, and their declarations, in the place of one.
  void replace(std::size_t position, Body body) { replaced_[position] = std::move(body); }
  const std::map<std::size_t, Body>& replacements() const { return replaced_; }
  /// No other edit can go with this one.
  void replace_all(Body body) { whole_ = std::move(body); }

  void remove(const Container& array) { removed_.insert(array.name); }
  /// Removes the array, and rewrites each memlet of it.
  void redirect(const Container& array, ExprRewrite rewrite);
  void declare(ContainerPtr local) { declared_.push_back(std::move(local)); }
  void insert_before(std::size_t position, NodePtr node) { edits_[position].before.push_back(std::move(node)); }

  // These change the body of a loop, or an arm of a branch.
  void declare_inside(std::size_t position, ContainerPtr local, bool otherwise = false);
  void prepend_inside(std::size_t position, NodePtr node) { edits_[position].first.nodes.push_back(std::move(node)); }
  void append_inside(std::size_t position, NodePtr node) { edits_[position].last.push_back(std::move(node)); }

  Body apply(const Body& body) const;

 private:
  struct Edit {
    std::vector<NodePtr> before;
    Body first;
    std::vector<NodePtr> last;
    Body otherwise;
  };
  std::optional<Body> whole_;
  std::map<std::size_t, Body> replaced_;
  std::unordered_set<std::string> removed_;
  std::unordered_map<std::string, ExprRewrite> redirected_;
  std::vector<ContainerPtr> declared_;
  std::map<std::size_t, Edit> edits_;
};

}  // namespace sdfuse::core
