#include "io/json/field.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <numeric>

#include "graph/error.h"

namespace sdfuse::core {
namespace {

constexpr std::size_t kLongestQuote = 60;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

bool is_near(std::string_view given, std::string_view word) {
  return edit_distance(given.substr(0, kLongestQuote), word) <= std::min<std::size_t>(2, word.size() / 2);
}

/// `"tagret"; did you mean "target"?`, or all the choices if none is near.
std::string with_advice(std::string_view given, const JsonField::Words& words) {
  given = given.substr(0, kLongestQuote);
  const std::string quoted = nlohmann::json(given).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  const std::string_view nearest = std::ranges::min(words, {}, [&](auto word) { return edit_distance(given, word); });
  if (is_near(given, nearest)) {
    return fmt::format("{}; did you mean \"{}\"?", quoted, nearest);
  }
  std::string choices;
  for (const std::string_view word : words) choices += fmt::format("{}{}", choices.empty() ? "" : ", ", word);
  return fmt::format("{}; expected one of {}", quoted, choices);
}

SourceLocation location_at(std::string_view text, std::size_t offset, const std::string& file_name) {
  const std::string_view before = text.substr(0, offset);
  const std::size_t line_start = before.rfind('\n') + 1;
  return {.file = std::make_shared<const std::string>(file_name),
          .line = static_cast<int>(std::ranges::count(before, '\n') + 1),
          .column = static_cast<int>(before.size() - line_start + 1)};
}

/// The library's message, less its own prefix and its quotation of the input, which may be huge.
std::string cause_of(const nlohmann::json::exception& error, std::string_view end_of_prefix) {
  std::string_view cause = error.what();
  if (const std::size_t end = cause.find(end_of_prefix); end != std::string_view::npos) {
    cause.remove_prefix(end + end_of_prefix.size());
  }
  return "this is not valid JSON: " +
         std::string(cause.substr(0, std::min(cause.find("; last read"), 3 * kLongestQuote)));
}

}  // namespace

void JsonField::fail(const std::string& cause) const { throw Error(path_ + ": " + cause); }

void JsonField::require(bool holds, std::string_view wanted) const {
  if (holds) return;
  const bool is_short = value_->is_primitive() && !value_->is_string();
  const std::string_view article = value_->is_string() ? "a" : "an";
  fail(fmt::format("expected {}, found {}", wanted,
                   is_short ? value_->dump() : fmt::format("{} {}", article, value_->type_name())));
}

std::optional<JsonField> JsonField::find(std::string_view key) const {
  require(value_->is_object(), "an object");
  const auto found = value_->find(key);
  if (found == value_->end()) return std::nullopt;
  return JsonField(*found, fmt::format("{}.{}", path_, key));
}

JsonField JsonField::operator[](std::string_view key) const {
  std::optional<JsonField> found = find(key);
  if (found) return std::move(*found);
  for (const auto& [other, member] : value_->get_ref<const nlohmann::json::object_t&>()) {
    if (other.starts_with(key.front()) && is_near(other, key)) fail("unknown key " + with_advice(other, {key}));
  }
  fail(fmt::format("the key \"{}\" is missing", key));
}

void JsonField::allow_keys(const Words& keys) const {
  require(value_->is_object(), "an object");
  for (const auto& [key, member] : value_->get_ref<const nlohmann::json::object_t&>()) {
    if (std::ranges::find(keys, key) == keys.end()) fail("unknown key " + with_advice(key, keys));
  }
}

std::vector<JsonField> JsonField::items() const {
  require(value_->is_array(), "an array");
  std::vector<JsonField> fields;
  fields.reserve(value_->size());
  for (const nlohmann::json& item : *value_) fields.push_back({item, fmt::format("{}[{}]", path_, fields.size())});
  return fields;
}

std::vector<JsonField> JsonField::items(std::string_view key) const {
  const std::optional<JsonField> found = find(key);
  return found ? found->items() : std::vector<JsonField>{};
}

bool JsonField::is_integer() const { return value_->is_number_integer(); }

const std::string& JsonField::string() const {
  require(value_->is_string(), "a string");
  return value_->get_ref<const std::string&>();
}

bool JsonField::boolean() const {
  require(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

std::int64_t JsonField::integer() const {
  require(is_integer() && (!value_->is_number_unsigned() || value_->get<std::int64_t>() >= 0), "a 64-bit integer");
  return value_->get<std::int64_t>();
}

int JsonField::count() const {
  constexpr int kLargest = std::numeric_limits<int>::max();
  require(is_integer() && value_->get<std::uint64_t>() <= kLargest, "an integer from 0 to 2147483647");
  return value_->get<int>();
}

std::size_t JsonField::one_of(const Words& words) const {
  const auto found = std::ranges::find(words, string());
  if (found == words.end()) fail("unknown value " + with_advice(string(), words));
  return static_cast<std::size_t>(found - words.begin());
}

nlohmann::json parse_json_document(std::string_view text, const std::string& file_name) {
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    throw Error(location_at(text, error.byte - 1, file_name), cause_of(error, " - "));
  } catch (const nlohmann::json::out_of_range& error) {
    throw Error(file_name + ": " + cause_of(error, "] "));
  }
}

}  // namespace sdfuse::core
