#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "codegen/c/helpers.h"
#include "codegen/c/identifiers.h"

namespace sdfuse::core {

/// `double`, `int32_t`, ...
std::string_view c_type(Type type);
/// A literal with exactly this value.
std::string c_literal(Value value);
/// The function of <math.h> for a float operation: `exp`, `expf`.
std::string c_function(Op op, Type type);

/// Whether generated code holds the container's address rather than its value. That is so for arrays, and for scalars
/// that are written or aliased arguments, or in the workspace or in shared memory.
bool is_pointer(const Container& container);

/// Prints expressions with the semantics of graph/op.h, for host and device code alike.
class ExprPrinter {
 public:
  explicit ExprPrinter(const Identifiers& names) : names_(names) {}

  /// Any expression. A Load prints as an lvalue.
  std::string value(const Expr& expr);
  /// A subscript, bound or size, whose I64 arithmetic is promised not to overflow.
  std::string index(const Expr& expr);
  /// A Load's offset from the start of its container, in elements.
  std::string offset(const Expr& load);
  /// The address of a Load's element.
  std::string address(const Expr& load);
  /// `op` applied to two operands that are already printed, and need no parentheses.
  std::string combine(Op op, Type type, const std::string& a, const std::string& b);

  /// Asked first about every subexpression. Its text, if any, is used as it is, and must need no parentheses.
  using Override = std::function<std::optional<std::string>(const Expr&)>;
  const Override& current_override() const { return override_; }
  void set_override(Override hook) { override_ = std::move(hook); }

  /// Prints calls of math functions instead, as text that needs no parentheses.
  using MathPrinter = std::function<std::string(const Expr&)>;
  void set_math_printer(MathPrinter printer) { math_printer_ = std::move(printer); }

  /// The C type of loop indices, and of the helpers that compute subscripts.
  std::string_view index_type() const { return index_type_; }
  void set_index_type(std::string_view type) { index_type_ = type; }

  /// Whether the compiler is to vectorize what is printed next.
  void set_in_vector_loop(bool inside) { in_vector_loop_ = inside; }

  /// What has been printed so far needs these.
  Helpers& helpers() { return helpers_; }
  const std::set<std::pair<Op, Type>>& math_functions() const { return math_functions_; }

 private:
  enum class Position : std::uint8_t { Value, Index };
  struct Text;

  Text print(const Expr& expr, Position context);
  Text print_load(const Expr& load);
  Text print_cast(const Expr& cast);
  Text print_select(const Expr& select, Position context);
  Text print_comparison(const Expr& comparison);
  Text apply(Op op, Type type, const std::vector<Text>& operands, Position context);
  Text apply_to_floats(Op op, Type type, const std::vector<Text>& operands);
  Text apply_to_integers(Op op, Type type, const std::vector<Text>& operands, Position context);
  Text call(Helper helper, std::string_view type, const std::vector<Text>& operands);

  const Identifiers& names_;
  Override override_;
  MathPrinter math_printer_;
  Helpers helpers_;
  std::set<std::pair<Op, Type>> math_functions_;
  std::string index_type_ = "int64_t";
  bool in_vector_loop_ = false;
};

}  // namespace sdfuse::core
