#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "graph/names.h"
#include "graph/node.h"

namespace sdfuse::core {

// Making nodes, for rewrites. graph/builder.h writes whole programs.

NodePtr assignment(const Origin& origin, Expr target, Expr value);
NodePtr make_update(const Origin& origin, Expr target, Op resolve, Expr value);
Expr identity(Op resolve, Type type);

Body body_of(std::vector<NodePtr> nodes);
/// `if condition { body }`, or just the body, or nothing, when the condition is a constant.
Body guarded(const Origin& origin, const Expr& condition, Body body);
/// The body's one node, or else `if true { body }`.
NodePtr as_one_node(const Origin& origin, Body body);

/// A header: a loop with an empty body.
Loop map_over(std::string index, Expr begin, Expr end, std::int64_t step = 1);
Loop map_over(std::string index, Expr count);
/// The same iterations in order, on one worker.
Loop ordered(Loop loop);
Expr index_of(const Loop& loop);

/// A body that is `header` around `body`.
Body around(const Origin& origin, Loop header, Body body);
NodePtr make_map(const Origin& origin, std::string index, Expr begin, Expr end, Body body,
                 Mapping::Level level = Mapping::Level::None);
NodePtr make_for(const Origin& origin, std::string index, Expr begin, Expr end, Body body);
/// Runs `body` with `index` standing for `value`: a loop of one iteration.
Body with_index_at(const Origin& origin, std::string index, const Expr& value, Body body);

/// Maps over all of a shape, around what `visit` makes for the subscripts.
Body over_elements(const Origin& origin, const std::vector<Expr>& shape, NameSupply& names,
                   const std::function<Body(const std::vector<Expr>&)>& visit);
Body copy_elements(const Origin& origin, const ContainerPtr& to, const ContainerPtr& from, NameSupply& names);

Expr element_of(const MatrixView& view, const Expr& row, const Expr& column);
/// Two maps over the result, around a loop over the terms. If that is a map, its sum has no fixed order.
NodePtr product_as_loops(const Origin& origin, const MatMul& product, LoopKind terms, NameSupply& names);

ContainerPtr in_space(const Container& container, Space space);

}  // namespace sdfuse::core
