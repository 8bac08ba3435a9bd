#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "graph/error.h"

namespace sdfuse::core {

struct Token {
  enum class Kind : std::uint8_t {
    Word,    ///< An identifier or a keyword.
    Quoted,  ///< A name in backticks; `text` has its escapes resolved.
    Number,
    Symbol,   ///< An operator or punctuation.
    Newline,  ///< One or more line ends of any kind. Not reported inside parentheses or square brackets.
    End,
  };
  Kind kind = Kind::End;
  std::string text;
  int line = 0;
  int column = 0;

  /// Whether this is the given word or symbol.
  bool is(std::string_view spelling) const { return (kind == Kind::Word || kind == Kind::Symbol) && text == spelling; }
  /// A quoted name, or a word that is no keyword.
  bool is_name() const;
};

/// Python's tokens, and names in backticks. It skips comments and ignores indentation.
class Lexer {
 public:
  /// `text` must outlive the lexer. Without `place`, errors give only their cause, for a caller that knows better where
  /// the text came from; with it they are located in its file, counting from its line.
  explicit Lexer(std::string_view text, SourceLocation place = {});

  /// The reference is good until that token is taken.
  const Token& peek(std::size_t ahead = 0);
  Token next();
  /// Takes the next token if it is this word or symbol.
  bool accept(std::string_view spelling);
  void expect(std::string_view spelling);
  /// Takes a name. `what` says in the error what it was to name.
  std::string expect_name(std::string_view what);

  SourceLocation location_of(const Token& token) const;
  [[noreturn]] void fail(const Token& token, const std::string& cause) const;
  /// Fails at the next token with "expected <what>, found <token>".
  [[noreturn]] void fail_expecting(std::string_view what);

 private:
  char at(std::size_t ahead = 0) const { return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0'; }
  void skip_blanks(bool across_lines);
  void start_line();
  Token scan();
  void scan_number(Token& token);
  void scan_quoted(Token& token);
  void scan_symbol(Token& token);

  std::string_view text_;
  SourceLocation place_;
  std::size_t position_ = 0;
  std::size_t line_start_ = 0;
  int line_ = 1;
  int open_brackets_ = 0;
  std::deque<Token> ahead_;
};

}  // namespace sdfuse::core
