#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/names.h"
#include "graph/traverse.h"

// Small tools for reading and building loops.
namespace sdfuse::core::cpu {

NodePtr assignment(const Origin& origin, Expr target, Expr value);
NodePtr update(const Origin& origin, Expr target, Op resolve, Expr value);
NodePtr make_map(const Origin& origin, std::string index, Expr begin, Expr end, Body body,
                 Mapping::Level level = Mapping::Level::None);
NodePtr make_for(const Origin& origin, std::string index, Expr begin, Expr end, Body body);
NodePtr with_level(const NodePtr& loop, Mapping::Level level);
/// A transient in Space::Private, whose last subscript tells the lanes of a vector loop apart.
ContainerPtr make_per_lane(std::string name, Type type, std::vector<Expr> shape);
Body body_of(std::vector<NodePtr> nodes);
/// `if condition { body }`, unless the condition is a constant.
Body guarded(const Origin& origin, const Expr& condition, Body body);

/// The same iterations, counted in steps of one.
Loop with_unit_step(Loop loop);

/// A loop of unit step, as a loop over strips and a loop within one.
struct Strips {
  Loop outer;  ///< Its body is empty.
  Loop inner;
};
Strips in_strips(const Loop& loop, std::int64_t length, NameSupply& names);

/// A constant that `end - begin` of an ascending loop cannot exceed: the length of a strip or a tile.
std::optional<std::int64_t> constant_extent(const Loop& loop);

bool is_loop(const Node& node);  ///< A while too.
bool is_library_call(const Node& node);
bool has_loop(const Body& body);
bool has_update(const Node& node);

/// The cost in additions of the node's own expressions, less their subscripts.
std::int64_t own_cost(const Node& node);
/// The operations and memlets in the text of a subtree.
std::int64_t code_size(const Node& node);
std::int64_t code_size(const Body& body);

/// The nodes that fold the `count` elements `row(0)`, `row(1)`, ... into the first, by halves. It is a power of two.
Body fold_by_halves(const Origin& origin, const std::function<Expr(const Expr&)>& row, std::int64_t count, Op op,
                    NameSupply& names);

}  // namespace sdfuse::core::cpu
