#pragma once

#include <functional>
#include <map>
#include <string>

#include "graph/traverse.h"

namespace sdfuse::core::cuda {

using Containers = std::map<std::string, ContainerPtr>;

/// The containers that some code uses but does not declare.
struct Footprint {
  Containers reads;
  Containers writes;

  void add(const Footprint& other);
  bool uses(const std::string& name) const { return reads.contains(name) || writes.contains(name); }
  Containers all() const;
};

Footprint footprint_of(const Expr& expr);
Footprint footprint_of(const NodePtr& node);
Footprint footprint_of(const Body& body);

/// Whether `writer` writes storage that `reader` reads.
bool feeds(const Footprint& writer, const Footprint& reader);
/// Whether both use some storage that at least one of them writes.
bool conflict(const Footprint& a, const Footprint& b);

/// Visits every memlet in the body, at any depth.
void for_all_memlets(const Body& body, const UseVisitor& visit);
bool any_node(const Body& body, const std::function<bool(const Node&)>& test);
/// Whether evaluating `expr` surely evaluates `part`.
bool always_evaluates(const Expr& expr, const Expr& part);
/// Whether the expression reads anything that is not in host memory.
bool reads_device(const Expr& expr);

/// Rebuilds the body with each tasklet, at any depth, replaced by any number of nodes.
using TaskletRewrite = std::function<std::vector<NodePtr>(const NodePtr&, const Tasklet&)>;
Body rewrite_tasklets(const Body& body, const TaskletRewrite& rewrite);

ContainerPtr in_space(const Container& container, Space space);

}  // namespace sdfuse::core::cuda
