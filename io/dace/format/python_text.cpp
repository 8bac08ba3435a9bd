#include "io/dace/format/python_text.h"

#include <algorithm>
#include <cctype>

#include "graph/limits.h"
#include "io/dace/format/sdfg.h"

namespace sdfuse::core::dace {
namespace {

constexpr auto kNowhere = std::string_view::npos;

/// Whether the text is `(...)` with the first bracket closed by the last.
bool is_enclosed(std::string_view text) {
  return text.starts_with('(') && find_outside_brackets(text.substr(1), ')') == text.size() - 2 && text.size() > 1;
}

std::string unenclosed(std::string_view text) {
  std::string inner = trimmed(text);
  for (int depth = 0; depth < kMaxNesting && is_enclosed(inner); ++depth)
    inner = trimmed(inner.substr(1, inner.size() - 2));
  return inner;
}

std::vector<std::string> split_at_commas(std::string_view text) {
  std::vector<std::string> items;
  for (auto comma = find_outside_brackets(text, ','); comma != kNowhere; comma = find_outside_brackets(text, ',')) {
    items.push_back(trimmed(text.substr(0, comma)));
    text.remove_prefix(comma + 1);
  }
  if (std::string last = trimmed(text); !last.empty()) items.push_back(std::move(last));
  return items;
}

}  // namespace

std::string trimmed(std::string_view text) {
  const auto first = text.find_first_not_of(" \t\r\n");
  return first == kNowhere ? "" : std::string(text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1));
}

bool is_name_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t end = 0; end != kNowhere; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
  }
  return parts;
}

std::set<std::string> words_in(std::string_view text) {
  std::set<std::string> words;
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* first = std::find_if(at, text.end(), is_name_letter);
    at = std::find_if_not(first, text.end(), is_name_letter);
    if (first != at && std::isdigit(static_cast<unsigned char>(*first)) == 0) words.emplace(first, at);
  }
  return words;
}

std::size_t find_outside_brackets(std::string_view text, char letter) {
  int open = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (open == 0 && text[i] == letter) return i;
    open += static_cast<int>(text[i] == '(' || text[i] == '[') - static_cast<int>(text[i] == ')' || text[i] == ']');
  }
  return kNowhere;
}

bool is_remainder_of_name(std::string_view text) {
  const std::string inner = unenclosed(text);
  const auto sign = find_outside_brackets(inner, '%');
  return sign != kNowhere && find_outside_brackets(inner, ' ') + 1 == sign && is_name_letter(inner.front());
}

std::vector<std::string> tuple_items(std::string_view text) { return split_at_commas(unenclosed(text)); }

std::optional<CallText> as_call(std::string_view text) {
  const std::string call = unenclosed(text);
  const auto open = std::ranges::find_if_not(call, [](char letter) { return is_name_letter(letter) || letter == '.'; });
  const std::string_view list(open, call.end());
  if (open == call.begin() || !is_enclosed(list)) return std::nullopt;
  return CallText{{call.begin(), open}, split_at_commas(list.substr(1, list.size() - 2))};
}

Lambda parse_lambda(const std::string& text) {
  constexpr std::string_view kKeyword = "lambda ";
  const std::string lambda = unenclosed(text);
  const auto colon = lambda.find(':');
  std::vector<std::string> names;
  if (lambda.starts_with(kKeyword) && colon != kNowhere) {
    names = split_at_commas(lambda.substr(kKeyword.size(), colon - kKeyword.size()));
  }
  if (names.size() != 2) refuse("the conflict resolution '" + text + "'");
  return {names[0], names[1], lambda.substr(colon + 1)};
}

}  // namespace sdfuse::core::dace
