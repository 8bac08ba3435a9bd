#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/expr.h"
#include "graph/limits.h"
#include "io/text/lexer.h"
#include "io/text/promotion.h"

// The one expression parser: Python's syntax, with the types of io/text/promotion.h. It is the inverse of graph/print.h
// and simplifies nothing.
namespace sdfuse::core {

/// What the names in an expression mean. A dotted name such as `math.pi` is passed whole. Both may throw Error.
struct NameResolver {
  /// The value of `name` or `name[subscripts]`, or nothing if the name is unknown. The subscripts are i64.
  std::function<std::optional<Operand>(const std::string& name, const std::vector<Expr>& subscripts)> value;
  /// Optional. The value of `function(arguments)`, or nothing to leave it to call_builtin.
  std::function<std::optional<Operand>(const std::string& function, const std::vector<Operand>& arguments)> call;
  /// What the operators mean.
  std::function<Operand(Op op, std::vector<Operand> operands)> apply = promoted;
  Expr (*subscript)(const Operand& operand) = as_index;
};

/// A function of the text form, such as `exp`, `min` (of two or more) or the cast `f32`; nothing if there is none.
std::optional<Operand> call_builtin(std::string_view function, const std::vector<Operand>& arguments);

/// Reads one expression and stops before the first token that cannot continue it.
Operand parse_operand(Lexer& lexer, const NameResolver& names);

/// Reads all of `text`. An Error quotes the text and gives the cause; the caller adds where the text came from.
Operand parse_operand(std::string_view text, const NameResolver& names);
Expr parse_expr(std::string_view text, const NameResolver& names);

}  // namespace sdfuse::core
