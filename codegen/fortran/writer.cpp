#include "codegen/fortran/writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "codegen/c/writer.h"

namespace sdfuse::core::fortran {
namespace {

constexpr std::size_t kStatementColumn = 6;
constexpr std::size_t kFixedWidth = 72;
constexpr std::size_t kFreeWidth = 118;
constexpr std::size_t kLongestString = 30;

/// How much of the statement goes on a line with this much room: up to a blank if possible, and never half a string.
std::size_t fitting(std::string_view statement, std::size_t room) {
  if (statement.size() <= room) return statement.size();
  std::size_t at_blank = 0;
  std::size_t anywhere = room;
  bool in_string = false;
  for (std::size_t i = 0; i < room; ++i) {
    if (statement[i] == '\'' || statement[i] == '"') in_string = !in_string;
    if (!in_string) anywhere = i + 1;
    if (!in_string && statement[i] == ' ') at_blank = i + 1;
  }
  return at_blank > 0 ? at_blank : anywhere;
}

}  // namespace

std::size_t FortranWriter::margin() const {
  return (is_fixed_form_ ? kStatementColumn : 2) + 2 * std::min<std::size_t>(depth_, 6);
}

void FortranWriter::line(std::string_view statement) {
  std::string start(margin(), ' ');
  while (!statement.empty()) {
    const std::size_t taken = fitting(statement, (is_fixed_form_ ? kFixedWidth : kFreeWidth) - start.size());
    const bool splits_name = taken < statement.size() && statement[taken - 1] != ' ';
    text_.append(start).append(statement.substr(0, taken));
    statement.remove_prefix(taken);
    text_ += statement.empty() || is_fixed_form_ ? "\n" : "&\n";
    start.assign(margin() + 4, ' ');
    if (is_fixed_form_) start[kStatementColumn - 1] = '&';
    if (!is_fixed_form_ && splits_name) start.back() = '&';
  }
}

void FortranWriter::open(std::string_view statement) {
  line(statement);
  ++depth_;
}

void FortranWriter::close(std::string_view statement) {
  --depth_;
  line(statement);
}

void FortranWriter::comment(std::string_view text) {
  text_ += fmt::format("{}! {}\n", std::string(margin(), ' '), comment_text(text));
}

std::string text_literal(std::string_view text) {
  // The preprocessor may read the file too, and some compilers take a backslash for an escape.
  const auto is_plain = [](char letter) {
    return letter >= ' ' && letter <= '~' && std::string_view("'\"\\&").find(letter) == std::string_view::npos;
  };
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::size_t plain =
        std::min<std::size_t>(std::ranges::find_if_not(text, is_plain) - text.begin(), kLongestString);
    parts.push_back(plain > 0 ? fmt::format("'{}'", text.substr(0, plain))
                              : fmt::format("char({})", static_cast<unsigned char>(text.front())));
    text.remove_prefix(std::max<std::size_t>(plain, 1));
  }
  return parts.empty() ? "''" : joined(parts, " // ");
}

std::string with_insertions(const SourceFile& file, Insertions insertions) {
  std::ranges::stable_sort(insertions, std::greater{},
                           [](const auto& each) { return std::tuple(each.first.line, each.first.column); });
  std::string text = file.text;
  const bool has_returns = text.find("\r\n") != std::string::npos;
  for (const auto& [gap, lines] : insertions) {
    std::size_t start = 0;
    for (int line = 1; line < gap.line && start != std::string::npos; ++line) {
      start = text.find('\n', start);
      start += start == std::string::npos ? 0 : 1;
    }
    const bool is_inside = gap.line > 0 && start < text.size() && start + gap.column < text.size();
    if (!is_inside || (gap.column > 0 && text[text.find_last_not_of(" \t", start + gap.column - 1)] != ';')) {
      throw Error(file.path.string() +
                  ": an include file or a macro holds both the declarations and the first statement "
                  "of a procedure, or the end of a module, so no code can be put between them");
    }
    std::string added;
    for (const char letter : gap.column > 0 ? "\n" + lines + std::string(kStatementColumn, ' ') : lines)
      added += letter == '\n' && has_returns ? "\r\n" : std::string{letter};
    text.insert(start + gap.column, added);
  }
  return text;
}

}  // namespace sdfuse::core::fortran
