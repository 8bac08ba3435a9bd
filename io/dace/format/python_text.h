#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// Cuts code apart by its brackets and commas, where the expression parser has no form for the whole.
namespace sdfuse::core::dace {

std::string trimmed(std::string_view text);
bool is_name_letter(char letter);
/// At every separator, also inside brackets. Parts may be empty.
std::vector<std::string> split(std::string_view text, char separator);
/// The identifiers in Python or C++ text.
std::set<std::string> words_in(std::string_view text);

/// The position of the first `letter` outside all brackets, or npos.
std::size_t find_outside_brackets(std::string_view text, char letter);
/// Whether the last operation of an expression is a `%` of a name or an element.
bool is_remainder_of_name(std::string_view text);
/// The parts between commas: two for `(a, f(b, c))`, and one for `(a)`.
std::vector<std::string> tuple_items(std::string_view text);

struct CallText {
  std::string function;
  std::vector<std::string> arguments;
};
/// Nothing unless the whole text is one call.
std::optional<CallText> as_call(std::string_view text);

/// A conflict resolution.
struct Lambda {
  std::string old_name;
  std::string new_name;
  std::string body;
};
/// Refuses any other text.
Lambda parse_lambda(const std::string& text);

}  // namespace sdfuse::core::dace
