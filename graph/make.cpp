#include "graph/make.h"

#include <utility>

#include "graph/algebra.h"

namespace sdfuse::core {

NodePtr assignment(const Origin& origin, Expr target, Expr value) {
  return make_node(origin, Tasklet{std::move(target), std::move(value)});
}

NodePtr make_update(const Origin& origin, Expr target, Op resolve, Expr value) {
  return make_node(origin, Tasklet{std::move(target), std::move(value), resolve});
}

Expr identity(Op resolve, Type type) { return Expr::constant(identity_of(resolve, type)); }

Body body_of(std::vector<NodePtr> nodes) { return {.nodes = std::move(nodes)}; }

Body guarded(const Origin& origin, const Expr& condition, Body body) {
  if (condition.is_true()) return body;
  if (condition.is_false() || body.nodes.empty()) return {};
  return body_of({make_node(origin, Branch{condition, std::move(body), {}})});
}

NodePtr as_one_node(const Origin& origin, Body body) {
  if (body.locals.empty() && body.nodes.size() == 1) return body.nodes.front();
  return make_node(origin, Branch{Expr::boolean(true), std::move(body), {}});
}

Loop map_over(std::string index, Expr begin, Expr end, std::int64_t step) {
  return {LoopKind::Map, std::move(index), std::move(begin), std::move(end), step};
}

Loop map_over(std::string index, Expr count) { return map_over(std::move(index), Expr::integer(0), std::move(count)); }

Loop ordered(Loop loop) {
  loop.kind = LoopKind::For;
  loop.mapping = {};
  return loop;
}

Expr index_of(const Loop& loop) { return Expr::variable(loop.index); }

Body around(const Origin& origin, Loop header, Body body) {
  header.body = std::move(body);
  return body_of({make_node(origin, std::move(header))});
}

NodePtr make_map(const Origin& origin, std::string index, Expr begin, Expr end, Body body, Mapping::Level level) {
  return make_node(
      origin, Loop{LoopKind::Map, std::move(index), std::move(begin), std::move(end), 1, std::move(body), {level}});
}

NodePtr make_for(const Origin& origin, std::string index, Expr begin, Expr end, Body body) {
  return make_node(origin, Loop{LoopKind::For, std::move(index), std::move(begin), std::move(end), 1, std::move(body)});
}

Body with_index_at(const Origin& origin, std::string index, const Expr& value, Body body) {
  return body_of({make_for(origin, std::move(index), value, value + 1, std::move(body))});
}

Body over_elements(const Origin& origin, const std::vector<Expr>& shape, NameSupply& names,
                   const std::function<Body(const std::vector<Expr>&)>& visit) {
  std::vector<Expr> indices(shape.size());
  for (Expr& index : indices) index = Expr::variable(names.fresh("i"));
  Body body = visit(indices);
  for (std::size_t d = shape.size(); d-- > 0;)
    body = around(origin, map_over(indices[d].name(), shape[d]), std::move(body));
  return body;
}

Body copy_elements(const Origin& origin, const ContainerPtr& to, const ContainerPtr& from, NameSupply& names) {
  return over_elements(origin, to->shape, names, [&](const std::vector<Expr>& at) {
    return body_of({assignment(origin, Expr::load(to, at), Expr::load(from, at))});
  });
}

Expr element_of(const MatrixView& view, const Expr& row, const Expr& column) {
  std::vector<Expr> subscripts = view.origin.operands();
  subscripts.at(view.row_dim) = subscripts.at(view.row_dim) + row;
  subscripts.at(view.column_dim) = subscripts.at(view.column_dim) + column;
  return view.origin.with_operands(std::move(subscripts));
}

NodePtr product_as_loops(const Origin& origin, const MatMul& product, LoopKind terms, NameSupply& names) {
  const Loop row = map_over(names.fresh("row"), product.rows);
  const Loop column = map_over(names.fresh("column"), product.columns);
  Loop term = map_over(names.fresh("term"), product.depth);
  term.kind = terms;
  const Expr sum = element_of(product.c, index_of(row), index_of(column));
  const Expr value =
      element_of(product.a, index_of(row), index_of(term)) * element_of(product.b, index_of(term), index_of(column));
  term.body.nodes = {term.is_map() ? make_update(origin, sum, Op::Add, value) : assignment(origin, sum, sum + value)};
  const Body one_sum = body_of({assignment(origin, sum, Expr::real(0, sum.type())), make_node(origin, term)});
  return around(origin, row, around(origin, column, one_sum)).nodes.front();
}

ContainerPtr in_space(const Container& container, Space space) {
  Container placed = container;
  placed.space = space;
  return make_container(std::move(placed));
}

}  // namespace sdfuse::core
