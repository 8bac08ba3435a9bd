#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sdfuse::core {

/// A value in a JSON document, with its path. Asking it for what it is not throws an Error that names the path.
class JsonField {
 public:
  using Words = std::vector<std::string_view>;

  /// The root. The document must outlive every field.
  explicit JsonField(const nlohmann::json& document) : JsonField(document, "$") {}

  const std::string& path() const { return path_; }
  [[noreturn]] void fail(const std::string& cause) const;

  JsonField operator[](std::string_view key) const;
  std::optional<JsonField> find(std::string_view key) const;
  /// Refuses any other key, and suggests the nearest of these.
  void allow_keys(const Words& keys) const;

  std::vector<JsonField> items() const;
  /// None if the key is absent.
  std::vector<JsonField> items(std::string_view key) const;

  bool is_integer() const;
  const std::string& string() const;
  bool boolean() const;
  std::int64_t integer() const;
  /// From 0 to the largest int.
  int count() const;
  /// The position of this string among `words`.
  std::size_t one_of(const Words& words) const;

 private:
  JsonField(const nlohmann::json& value, std::string path) : value_(&value), path_(std::move(path)) {}
  void require(bool holds, std::string_view wanted) const;

  const nlohmann::json* value_;
  std::string path_;
};

}  // namespace sdfuse::core
