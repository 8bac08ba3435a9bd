#include "graph/builder.h"

#include <utility>

#include "graph/validate.h"

namespace sdfuse::core {

Builder::Builder(std::string name) : program_{.name = std::move(name)} {}

Expr Builder::symbol(const std::string& name) {
  program_.symbols.push_back(name);
  return Expr::variable(name);
}

void Builder::assume(Expr condition) { program_.assumptions.push_back(std::move(condition)); }

ContainerPtr Builder::argument(Role role, std::string name, Type type, std::vector<Expr> shape) {
  return declare({.name = std::move(name), .type = type, .shape = std::move(shape), .role = role});
}

ContainerPtr Builder::transient(std::string name, Type type, std::vector<Expr> shape) {
  return declare({.name = std::move(name), .type = type, .shape = std::move(shape)});
}

ContainerPtr Builder::declare(Container container) {
  if (!container.location.known()) container.location = location_;
  std::vector<ContainerPtr>& list = container.is_argument() ? program_.arguments : program_.body.locals;
  return list.emplace_back(make_container(std::move(container)));
}

void Builder::assign(Expr target, Expr value) { add(Tasklet{std::move(target), std::move(value)}); }

void Builder::update(Expr target, Op op, Expr value) { add(Tasklet{std::move(target), std::move(value), op}); }

void Builder::map(const std::string& index, Expr begin, Expr end, const FillLoop& body, std::int64_t step) {
  add_loop({LoopKind::Map, index, std::move(begin), std::move(end), step}, body);
}

void Builder::loop(const std::string& index, Expr begin, Expr end, const FillLoop& body, std::int64_t step) {
  add_loop({LoopKind::For, index, std::move(begin), std::move(end), step}, body);
}

void Builder::loop_while(Expr condition, const Fill& body) {
  add_around([&] { return While{std::move(condition), nested(body)}; });
}

void Builder::branch(Expr condition, const Fill& then, const Fill& otherwise) {
  add_around([&] { return Branch{std::move(condition), nested(then), nested(otherwise)}; });
}

void Builder::pack(const Fill& members) {
  add_around([&] { return Pack{nested(members)}; });
}

void Builder::add(NodeKind kind) {
  add_around([&] { return std::move(kind); });
}

Program Builder::finish() && {
  validate(program_);
  return std::move(program_);
}

void Builder::add_around(const std::function<NodeKind()>& make) {
  const Origin origin{++last_id_, location_};
  NodePtr node = make_node(origin, make());
  program_.body.nodes.push_back(std::move(node));
}

Body Builder::nested(const Fill& fill) {
  Body outer = std::exchange(program_.body, {});
  if (fill) fill();
  return std::exchange(program_.body, std::move(outer));
}

void Builder::add_loop(Loop header, const FillLoop& body) {
  add_around([&] {
    header.body = nested([&] { body(Expr::variable(header.index)); });
    return std::move(header);
  });
}

}  // namespace sdfuse::core
