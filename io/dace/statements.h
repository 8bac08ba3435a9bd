#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sdfuse::core::dace {

/// A Python assignment or `if`, with its expressions as text.
struct Statement {
  std::string target;     ///< Empty for an `if`.
  std::string operation;  ///< The `+` of `+=`.
  std::string value;      ///< Or the condition.
  std::vector<Statement> then;
  std::vector<Statement> otherwise;
  std::string annotation;  ///< The type in `x: type = value`, where the value may be missing.

  bool is_branch() const { return target.empty(); }
  /// What the target becomes: `x + (1)` for `x += 1`.
  std::string full_value() const;
};

/// Refuses every other kind of statement.
std::vector<Statement> parse_statements(std::string_view code);

}  // namespace sdfuse::core::dace
