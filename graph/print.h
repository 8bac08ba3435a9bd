#pragma once

#include <string>
#include <string_view>

#include "graph/expr.h"

// Expressions in the text form, which is Python's syntax.
namespace sdfuse::core {

/// Reads back as the same expression. A bare literal is i64 or f64, except beside a non-constant operand of a binary
/// operator, whose type it takes; other constants are written as a cast of a literal, such as `f32(0.1)`.
std::string to_string(const Expr& expr);

/// Whether the text form gives this word a meaning of its own.
bool is_keyword(std::string_view word);

/// `name` if it is an ASCII identifier and no keyword. Otherwise in backticks, with `\\`, `` \` `` and `\xNN` escapes.
std::string quote_name(std::string_view name);

/// The same, but always in backticks.
std::string in_backticks(std::string_view bytes);

}  // namespace sdfuse::core
