#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/dace/format/python_text.h"

namespace sdfuse::core::dace {

/// A Python statement, with its expressions as text.
struct Statement {
  enum class Kind : std::uint8_t { Assignment, If, While, For, Break, Continue };
  Kind kind = Kind::Assignment;
  std::string target;      ///< Or the variable of a `for`.
  std::string operation;   ///< The `+` of `+=`.
  std::string value;       ///< Or the condition, or what a `for` runs over.
  std::string annotation;  ///< The type in `x: type = value`, where the value may be missing.
  std::vector<Statement> body;
  std::vector<Statement> otherwise;

  /// What the target becomes: `x + (1)` for `x += 1`.
  std::string full_value() const;
};

/// Assignments to tuples and calls of procedures come back as plain assignments. Refuses other kinds of statement.
std::vector<Statement> parse_statements(std::string_view code);

/// The Python code for a ufunc that needs a loop or has two results; nothing for any other call. `target` is what the
/// call is assigned to, if anything, and the code's own variables start with `prefix`.
std::optional<std::string> procedure_code(const CallText& call, const std::string& target, const std::string& prefix);

}  // namespace sdfuse::core::dace
