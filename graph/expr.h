#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/value.h"

namespace sdfuse::core {

struct Container;
using ContainerPtr = std::shared_ptr<const Container>;

/// An immutable, shared, typed scalar expression. It serves subscripts, bounds, conditions and tasklets.
/// The factories here build exactly what they are given and throw Error on a type mismatch;
/// those of graph/algebra.h also simplify.
class Expr {
 public:
  /// No expression. Only tests for it, assignment and comparison are allowed.
  Expr() = default;

  static Expr constant(Value value);
  static Expr integer(std::int64_t value, Type type = Type::I64) { return constant(Value::integer(value, type)); }
  static Expr real(double value, Type type = Type::F64) { return constant(Value::real(value, type)); }
  static Expr boolean(bool value) { return constant(Value::boolean(value)); }
  static Expr variable(std::string name);
  static Expr load(ContainerPtr container, std::vector<Expr> subscripts = {});
  static Expr cast(Type type, Expr operand);
  static Expr make(Op op, std::vector<Expr> operands);
  /// The same operation on other operands.
  Expr with_operands(std::vector<Expr> operands) const;

  explicit operator bool() const { return node_ != nullptr; }
  Op op() const;
  Type type() const;
  const std::vector<Expr>& operands() const;
  const Expr& operand(std::size_t position) const { return operands()[position]; }
  Value value() const;                    ///< Of a Constant.
  const std::string& name() const;        ///< Of a Variable, or of a Load's container.
  const ContainerPtr& container() const;  ///< Of a Load.

  bool is(Op wanted) const { return op() == wanted; }
  /// The value of an integer constant.
  std::optional<std::int64_t> as_int() const;
  bool is_true() const { return is(Op::Constant) && value() == Value::boolean(true); }
  bool is_false() const { return is(Op::Constant) && value() == Value::boolean(false); }
  bool has_load() const;
  /// The number of operations and leaves when written out as a tree. It saturates.
  int size() const;
  std::size_t hash() const;
  /// Whether both are one object, which is how rewrites tell that nothing changed.
  bool same_object(const Expr& other) const { return node_ == other.node_; }

  /// Structural equality. Containers are told apart by name.
  friend bool operator==(const Expr& a, const Expr& b);

  // Out of line: inlined reference counting would double the build time.
  Expr(const Expr& other) noexcept;
  Expr(Expr&& other) noexcept = default;
  Expr& operator=(const Expr& other) noexcept;
  Expr& operator=(Expr&& other) noexcept;
  ~Expr();

 private:
  struct Data;
  explicit Expr(Data data);

  std::shared_ptr<const Data> node_;
};

struct Expr::Data {
  Op op;
  Type type;
  Value value;
  std::string name;
  ContainerPtr container;
  std::vector<Expr> operands;
  bool has_load = false;
  int size = 1;
  std::size_t hash = 0;
};

inline Op Expr::op() const { return node_->op; }
inline Type Expr::type() const { return node_->type; }
inline const std::vector<Expr>& Expr::operands() const { return node_->operands; }
inline Value Expr::value() const { return node_->value; }
inline const ContainerPtr& Expr::container() const { return node_->container; }
inline bool Expr::has_load() const { return node_->has_load; }
inline int Expr::size() const { return node_->size; }
inline std::size_t Expr::hash() const { return node_->hash; }

/// A total order by structure, the same in every process: negative, zero or positive.
int compare(const Expr& a, const Expr& b);

}  // namespace sdfuse::core

template <>
struct std::hash<sdfuse::core::Expr> {
  std::size_t operator()(const sdfuse::core::Expr& expr) const noexcept { return expr.hash(); }
};
