#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/traverse.h"
#include "passes/loops/accumulate.h"

namespace sdfuse::core {

/// Changes to where the arrays of one sequence live, gathered so that it is rebuilt once for all of them.
/// Positions are those of the sequence's nodes.
class Relocation {
 public:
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
  std::unordered_set<std::string> removed_;
  std::unordered_map<std::string, ExprRewrite> redirected_;
  std::vector<ContainerPtr> declared_;
  std::map<std::size_t, Edit> edits_;
};

std::vector<Expr> without(const std::vector<Expr>& subscripts, const std::vector<std::size_t>& dims);
ContainerPtr without_dimensions(const Container& array, const std::vector<std::size_t>& dims, std::string name);

}  // namespace sdfuse::core
