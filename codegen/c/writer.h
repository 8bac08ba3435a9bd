#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sdfuse::core {

/// Indented C-family source text.
class Writer {
 public:
  /// Breaks long lines at spaces. Not for string literals or directives.
  void line(std::string_view text);
  /// `head {`, and indents what follows.
  void open(std::string_view head);
  /// `} middle {`
  void reopen(std::string_view middle);
  void close(std::string_view tail = "");
  /// A preprocessor line, which is neither indented nor broken.
  void directive(std::string_view text);
  /// `// text`. Any text is safe.
  void comment(std::string_view text);
  /// At most one empty line.
  void blank();
  /// Finished text, as it is.
  void append(std::string_view text) { text_ += text; }

  const std::string& text() const { return text_; }

 private:
  void wrap(std::string_view text, std::string_view first_prefix, std::string_view later_prefix);

  std::string text_;
  std::size_t depth_ = 0;
};

/// `text` with `_` for all that could end or extend a line comment, in C or in Fortran.
std::string comment_text(std::string_view text);

std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ");

}  // namespace sdfuse::core
