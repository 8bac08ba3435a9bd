#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "graph/algebra.h"
#include "graph/node.h"

// Walking and rebuilding the tree. Every rewrite here returns the very same node where nothing changed.
namespace sdfuse::core {

/// The bodies directly inside a node.
std::vector<const Body*> bodies_of(const Node& node);

/// Visits `node` and all below it, parents first.
void for_each_node(const Node& node, const std::function<void(const Node&)>& visit);
void for_each_node(const Body& body, const std::function<void(const Node&)>& visit);
bool any_node(const Node& node, const std::function<bool(const Node&)>& test);
bool any_node(const Body& body, const std::function<bool(const Node&)>& test);
/// Visits every transient declared in `body` or below it.
void for_each_local(const Body& body, const std::function<void(const ContainerPtr&)>& visit);

/// How a node uses one of its own expressions. All but Value are Loads that name storage.
enum class Use : std::uint8_t {
  Value,         ///< Evaluated.
  Write,         ///< The element is overwritten.
  Update,        ///< The element is read and written, by conflict resolution.
  ReadRegion,    ///< Other elements of the container may be read too.
  ModifyRegion,  ///< Other elements of the container may be read and written too.
};
constexpr bool writes(Use use) { return use != Use::Value && use != Use::ReadRegion; }
constexpr bool reads(Use use) { return use != Use::Write; }
constexpr bool is_region(Use use) { return use == Use::ReadRegion || use == Use::ModifyRegion; }

using UseVisitor = std::function<void(const Expr&, Use)>;
/// Visits the node's own expressions, not those of its bodies. What is evaluated comes before what is written.
void for_each_expr(const Node& node, const UseVisitor& visit);
/// Visits each memlet (Load) in the node's own expressions; a plain read has Use::Value.
void for_each_memlet(const Node& node, const UseVisitor& visit);
/// The same for every node in the body, at any depth.
void for_all_memlets(const Body& body, const UseVisitor& visit);

/// Rebuilds the node with each of its own expressions rewritten, in the order of for_each_expr.
NodePtr map_exprs(const NodePtr& node, const std::function<Expr(const Expr&, Use)>& rewrite);
/// Rebuilds the node with each body directly inside it rewritten.
NodePtr map_bodies(const NodePtr& node, const std::function<Body(const Body&)>& rewrite);

/// Applies `rewrite` to every whole expression in the subtree. It must map a Load to a Load where storage is named.
NodePtr rewrite_exprs(const NodePtr& node, const ExprRewrite& rewrite);
Body rewrite_exprs(const Body& body, const ExprRewrite& rewrite);
/// Applies `rewrite` to every memlet in the subtree, inner ones first.
NodePtr rewrite_memlets(const NodePtr& node, const ExprRewrite& rewrite);
Body rewrite_memlets(const Body& body, const ExprRewrite& rewrite);

/// Rebuilds the body with each tasklet, at any depth, replaced by any number of nodes.
using TaskletRewrite = std::function<std::vector<NodePtr>(const NodePtr&, const Tasklet&)>;
Body rewrite_tasklets(const Body& body, const TaskletRewrite& rewrite);

/// Replaces free variables. The values must not mention an index that is bound inside.
NodePtr substitute(const NodePtr& node, const Substitution& values);
Body substitute(const Body& body, const Substitution& values);

/// Swaps containers, found by name, for others of the same rank, in declarations and memlets.
Body replace_containers(const Body& body, const std::map<std::string, ContainerPtr>& replacements);

/// Whether the node holds a Break that leaves a loop around it.
bool breaks_out(const Node& node);
bool breaks_out(const Body& body);

/// Appends the declarations and nodes of `more`.
void append(Body& body, const Body& more);
void append(Body& body, const std::vector<NodePtr>& more);

}  // namespace sdfuse::core
