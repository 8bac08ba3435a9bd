#include "codegen/c/writer.h"

#include <algorithm>

namespace sdfuse::core {
namespace {

constexpr std::size_t kColumns = 120;
constexpr std::size_t kLeastRoom = 60;

// The last space that leaves the line short enough, preferably after a comma; else the first one.
std::size_t break_position(std::string_view text, std::size_t room) {
  if (text.size() <= room) return std::string_view::npos;
  const std::size_t comma = text.rfind(", ", room - 1);
  if (comma != std::string_view::npos && comma > room / 2) return comma + 1;
  const std::size_t space = text.rfind(' ', room);
  return space != std::string_view::npos ? space : text.find(' ');
}

}  // namespace

void Writer::wrap(std::string_view text, std::string_view first_prefix, std::string_view later_prefix) {
  for (std::string_view prefix = first_prefix;; prefix = later_prefix) {
    const std::size_t used = 2 * depth_ + prefix.size();
    const std::size_t end = break_position(text, std::max(kColumns, used + kLeastRoom) - used);
    text_.append(2 * depth_, ' ').append(prefix).append(text.substr(0, end)).push_back('\n');
    if (end == std::string_view::npos) return;
    text.remove_prefix(end + 1);
  }
}

void Writer::line(std::string_view text) { wrap(text, "", "    "); }

void Writer::open(std::string_view head) {
  line(head.empty() ? "{" : std::string(head) + " {");
  ++depth_;
}

void Writer::reopen(std::string_view middle) {
  --depth_;
  open("} " + std::string(middle));
}

void Writer::close(std::string_view tail) {
  --depth_;
  line("}" + std::string(tail));
}

void Writer::directive(std::string_view text) { text_.append(text).push_back('\n'); }

void Writer::comment(std::string_view text) { wrap(comment_text(text), "// ", "// "); }

void Writer::blank() {
  if (!text_.empty() && !text_.ends_with("\n\n") && !text_.ends_with("{\n")) text_.push_back('\n');
}

std::string comment_text(std::string_view text) {
  // A line break would end the comment; a backslash, or the trigraph for one, would extend it over the next line.
  std::string safe(text);
  std::ranges::replace_if(safe, [](char c) { return c < ' ' || c > '~' || c == '\\' || c == '?'; }, '_');
  // Fortran often goes through the C preprocessor, which would take this for the start of a comment.
  for (std::size_t at = 0; (at = safe.find("/*", at)) != std::string::npos;) safe[++at] = '_';
  return safe;
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

}  // namespace sdfuse::core
