#include "io/json/document.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "graph/error.h"
#include "graph/limits.h"
#include "io/json/json.h"

namespace sdfuse::core {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLongestCause = 180;

struct Source {
  std::string text;
  std::string name;

  [[noreturn]] void fail(std::size_t offset, const std::string& cause) const {
    const std::string_view before = std::string_view(text).substr(0, offset);
    const std::size_t line_start = before.rfind('\n') + 1;
    throw Error({.file = std::make_shared<const std::string>(name),
                 .line = static_cast<int>(std::ranges::count(before, '\n') + 1),
                 .column = static_cast<int>(before.size() - line_start + 1)},
                cause);
  }
};

struct NonFinite {
  std::size_t values_before;
  std::string_view meaning;
};

/// Goes over the text before the parser does, so that a document past the limits costs no memory.
class Survey {
 public:
  explicit Survey(Source& source) : source_(source), text_(source.text) {}

  /// Returns the numbers that JSON lacks, and leaves a 0 in the place of each.
  std::deque<NonFinite> run() && {
    for (; at_ < text_.size(); ++at_) {
      if (text_[at_] == ' ' || text_[at_] == '\n' || text_[at_] == '\r' || text_[at_] == '\t') continue;
      const bool is_first_inside = std::exchange(has_just_opened_, false);
      if (text_[at_] == ']' || text_[at_] == '}') {
        depth_ = std::max(depth_ - 1, 0);
        continue;
      }
      if ((is_first_inside || text_[at_] == ',') && ++values_before_ == kMaxJsonValues) {
        source_.fail(at_, fmt::format("this JSON has more than {} values", kMaxJsonValues));
      }
      look_at_token();
    }
    return std::move(non_finite_);
  }

 private:
  void look_at_token() {
    switch (text_[at_]) {
      case '"':
        for (++at_; at_ < text_.size() && text_[at_] != '"'; ++at_) at_ += text_[at_] == '\\' ? 1 : 0;
        break;
      case '[':
      case '{':
        has_just_opened_ = true;
        if (++depth_ <= kMaxJsonNesting) break;
        source_.fail(at_, fmt::format("this JSON is nested more than {} deep", kMaxJsonNesting));
      case '/': source_.fail(at_, "this is not valid JSON: it cannot hold comments");
      default: take_non_finite();
    }
  }

  void take_non_finite() {
    static constexpr auto kWords = std::to_array<std::pair<std::string_view, std::string_view>>(
        {{"Infinity", "inf"}, {"-Infinity", "-inf"}, {"NaN", "nan"}});
    for (const auto& [word, meaning] : kWords) {
      if (!std::string_view(text_).substr(at_).starts_with(word)) continue;
      if (!non_finite_.empty() && non_finite_.back().values_before == values_before_) return;
      non_finite_.push_back({values_before_, meaning});
      // With a space on each side, it cannot join a number that touches it.
      std::fill_n(&text_[at_], word.size(), ' ');
      text_[at_ + 1] = '0';
    }
  }

  const Source& source_;
  std::string& text_;
  std::size_t at_ = 0;
  std::size_t values_before_ = 0;
  int depth_ = 0;
  bool has_just_opened_ = false;
  std::deque<NonFinite> non_finite_;
};

/// Takes the parser's events. The library's own builder would not tell of two equal keys.
class DocumentBuilder {
 public:
  DocumentBuilder(const Source& source, std::deque<NonFinite> non_finite, Json& document)
      : source_(source), non_finite_(std::move(non_finite)), member_(&document) {}

  /// Where a key first came again, if one did.
  const std::string& repetition() const { return repetition_; }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(const std::string& value) { return add(value); }
  bool binary(const Json::binary_t& value) { return add(value); }
  bool start_object(std::size_t /*size*/) { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) { return open(Json::array()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool number_unsigned(std::uint64_t value) {
    if (non_finite_.empty() || non_finite_.front().values_before != values_) return add(value);
    const std::string_view meaning = non_finite_.front().meaning;
    non_finite_.pop_front();
    return add(meaning);
  }

  bool key(const std::string& key) {
    const auto [member, is_new] = open_.back().value->get_ref<Json::object_t&>().emplace(key, nullptr);
    if (!is_new && repetition_.empty())
      repetition_ = fmt::format("{}: the key {} appears twice", path(), Json(key).dump());
    open_.back().key = member->first;
    member_ = &member->second;
    return true;
  }

  // Drops the library's own prefix, and its quotation of the input, which may be huge.
  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& error) const {
    std::string_view cause = error.what();
    for (const std::string_view end_of_prefix : {"] ", " - "}) {
      const std::size_t end = cause.substr(0, kLongestCause).find(end_of_prefix);
      if (end != std::string_view::npos && end < cause.find("; last read")) {
        cause.remove_prefix(end + end_of_prefix.size());
      }
    }
    cause = cause.substr(0, std::min(cause.find("; last read"), kLongestCause));
    source_.fail(position - 1, fmt::format("this is not valid JSON: {}", cause));
  }

 private:
  struct Open {
    Json* value;
    std::string_view key;  // Of an object's latest member.
  };

  Json& next_place() {
    ++values_;
    return !open_.empty() && open_.back().value->is_array() ? open_.back().value->emplace_back() : *member_;
  }

  bool add(Json value) {
    next_place() = std::move(value);
    return true;
  }

  bool open(Json empty) {
    Json& place = next_place() = std::move(empty);
    open_.push_back({&place, {}});
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::string path() const {
    std::string text = "$";
    for (const auto& [value, key] : std::span(open_).first(open_.size() - 1)) {
      text += value->is_array() ? fmt::format("[{}]", value->size() - 1) : fmt::format(".{}", key);
    }
    return text;
  }

  const Source& source_;
  std::deque<NonFinite> non_finite_;
  Json* member_;
  std::vector<Open> open_;
  std::size_t values_ = 0;
  std::string repetition_;
};

}  // namespace

void dismantle(Json& document) {
  if (!document.is_structured()) return;
  for (Json& part : document) dismantle(part);
  document.clear();
}

Json parse_json_document(std::string text, const std::string& file_name) {
  Source source{std::move(text), file_name};
  Json document;
  DocumentBuilder builder(source, Survey(source).run(), document);
  try {
    Json::sax_parse(source.text, &builder);
  } catch (...) {
    dismantle(document);
    throw;
  }
  if (!builder.repetition().empty() && is_sdfuse_json(document)) throw Error(file_name + ": " + builder.repetition());
  return document;
}

}  // namespace sdfuse::core
