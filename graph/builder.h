#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "graph/program.h"

namespace sdfuse::core {

/// Writes a program in reading order, and numbers its nodes from 1.
///
///     Builder b("scale");
///     const Expr n = b.symbol("N");
///     const ContainerPtr a = b.argument(Role::InOut, "a", Type::F64, {n});
///     b.map("i", Expr::integer(0), n, [&](const Expr& i) { b.update(Expr::load(a, {i}), Op::Mul, Expr::real(2)); });
///     const Program program = std::move(b).finish();
class Builder {
 public:
  using Fill = std::function<void()>;
  using FillLoop = std::function<void(const Expr& index)>;

  explicit Builder(std::string name);

  /// Where the declarations and nodes that follow come from.
  void set_location(SourceLocation location) { location_ = std::move(location); }

  Expr symbol(const std::string& name);
  void assume(Expr condition);
  ContainerPtr argument(Role role, std::string name, Type type, std::vector<Expr> shape = {});
  /// Belongs to the body that is being written.
  ContainerPtr transient(std::string name, Type type, std::vector<Expr> shape = {});
  /// An argument or a transient, with all its properties.
  ContainerPtr declare(Container container);

  void assign(Expr target, Expr value);
  /// `target = op(target, value)`, with conflicts resolved.
  void update(Expr target, Op op, Expr value);
  void map(const std::string& index, Expr begin, Expr end, const FillLoop& body, std::int64_t step = 1);
  void loop(const std::string& index, Expr begin, Expr end, const FillLoop& body, std::int64_t step = 1);
  /// A loop with all its properties, such as a mapping.
  void add_loop(Loop header, const FillLoop& body);
  void loop_while(Expr condition, const Fill& body);
  void branch(Expr condition, const Fill& then, const Fill& otherwise = {});
  void pack(const Fill& members);
  /// Any other node.
  void add(NodeKind kind);

  /// Validates the program.
  Program finish() &&;

 private:
  /// Takes the node's origin before `make` writes the bodies inside it.
  void add_around(const std::function<NodeKind()>& make);
  Body nested(const Fill& fill);

  Program program_;  ///< Its body is the one being written.
  SourceLocation location_;
  int last_id_ = 0;
};

}  // namespace sdfuse::core
