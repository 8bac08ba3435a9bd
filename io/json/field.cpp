#include "io/json/field.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <numeric>

#include "graph/error.h"

namespace sdfuse::core {
namespace {

constexpr std::size_t kLongestQuote = 60;

char lowered(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter; }

/// `b` is in lower case, and the case of `a` does not count.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (lowered(letter) == b[j - 1] ? 0 : 1);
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

// Some tools write every number with a point.
std::optional<std::int64_t> whole_number(const nlohmann::json& value) {
  constexpr double kLargestExact = 0x1p53;
  if (value.is_number_unsigned() && value.get<std::int64_t>() < 0) return std::nullopt;
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (!value.is_number()) return std::nullopt;
  const auto real = value.get<double>();
  return std::abs(real) < kLargestExact && std::trunc(real) == real ? std::optional(value.get<std::int64_t>())
                                                                    : std::nullopt;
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
    // At a greater distance, `id` or `end` would pass for `kind`.
    const bool starts_alike = !other.empty() && lowered(other.front()) == key.front();
    if (is_near(other, key) && (starts_alike || edit_distance(other, key) == 1))
      fail("unknown key " + with_advice(other, {key}));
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
  const std::optional<std::int64_t> number = whole_number(*value_);
  require(number.has_value(), "a 64-bit integer");
  return number.value_or(0);
}

int JsonField::count() const {
  const std::int64_t number = whole_number(*value_).value_or(-1);
  require(number >= 0 && number <= std::numeric_limits<int>::max(), "an integer from 0 to 2147483647");
  return static_cast<int>(number);
}

std::size_t JsonField::one_of(const Words& words) const {
  const auto found = std::ranges::find(words, string());
  if (found == words.end()) fail("unknown value " + with_advice(string(), words));
  return static_cast<std::size_t>(found - words.begin());
}

}  // namespace sdfuse::core
