#include "io/text/lexer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "graph/print.h"

namespace sdfuse::core {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

// Longest first.
constexpr auto kSymbols = std::to_array<std::string_view>(
    {"**=", "//=", "<<=", ">>=", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "+=", "-=", "*=",
     "/=",  "%=",  "&=",  "|=",  "^=", "+",  "-",  "*",  "/",  "%",  "&",  "|",  "^",  "~",  "<",
     ">",   "=",   "(",   ")",   "[",  "]",  "{",  "}",  ",",  ":",  ";",  ".",  "@"});

// Text that was copied from a web page has these.
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

std::string describe_stray(std::string_view rest) {
  const auto byte = [&](std::size_t at) { return at < rest.size() ? static_cast<unsigned char>(rest[at]) : 0U; };
  if (byte(0) > ' ' && byte(0) < 0x7f) return fmt::format("unexpected character '{}'", rest.front());
  const auto length = static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(byte(0))));
  bool is_utf8 = length >= 2 && length <= 4;
  for (std::size_t at = 1; at < length; ++at) is_utf8 = is_utf8 && (byte(at) & 0xc0U) == 0x80;
  if (!is_utf8) return fmt::format("unexpected byte 0x{:02x}", byte(0));
  return fmt::format("unexpected character '{}'; only comments and names in backticks may go beyond ASCII",
                     rest.substr(0, length));
}

std::string describe(const Token& token) {
  if (token.kind == Token::Kind::End) return "the end of the text";
  if (token.kind == Token::Kind::Newline) return "the end of the line";
  return "'" + (token.kind == Token::Kind::Quoted ? quote_name(token.text) : token.text) + "'";
}

}  // namespace

bool Token::is_name() const { return kind == Kind::Quoted || (kind == Kind::Word && !is_keyword(text)); }

Lexer::Lexer(std::string_view text, SourceLocation place)
    : text_(text), place_(std::move(place)), line_(std::max(place_.line, 1)) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
}

const Token& Lexer::peek(std::size_t ahead) {
  while (ahead_.size() <= ahead) ahead_.push_back(scan());
  return ahead_[ahead];
}

Token Lexer::next() {
  peek();
  Token token = std::move(ahead_.front());
  ahead_.pop_front();
  return token;
}

bool Lexer::accept(std::string_view spelling) {
  if (!peek().is(spelling)) return false;
  ahead_.pop_front();
  return true;
}

void Lexer::expect(std::string_view spelling) {
  if (!accept(spelling)) fail_expecting(fmt::format("'{}'", spelling));
}

std::string Lexer::expect_name(std::string_view what) {
  if (!peek().is_name()) fail_expecting(what);
  return next().text;
}

SourceLocation Lexer::location_of(const Token& token) const {
  return place_.known() ? SourceLocation{place_.file, token.line, token.column} : SourceLocation{};
}

void Lexer::fail(const Token& token, const std::string& cause) const { throw Error(location_of(token), cause); }

void Lexer::fail_expecting(std::string_view what) {
  fail(peek(), fmt::format("expected {}, found {}", what, describe(peek())));
}

void Lexer::start_line() {
  position_ += at() == '\r' && at(1) == '\n' ? 2 : 1;
  line_start_ = position_;
  ++line_;
}

void Lexer::skip_blanks(bool across_lines) {
  while (true) {
    if (at() == ' ' || at() == '\t' || at() == '\f') {
      ++position_;
    } else if (text_.substr(position_).starts_with(kNoBreakSpace)) {
      position_ += kNoBreakSpace.size();
    } else if (at() == '#') {
      while (position_ < text_.size() && !is_line_end(at())) ++position_;
    } else if (is_line_end(at()) && across_lines) {
      start_line();
    } else if (at() == '\\' && is_line_end(at(1))) {
      ++position_;
      start_line();
    } else {
      return;
    }
  }
}

Token Lexer::scan() {
  skip_blanks(open_brackets_ > 0);
  Token token{.line = line_, .column = static_cast<int>(position_ - line_start_) + 1};
  if (position_ == text_.size()) return token;
  if (is_line_end(at())) {
    token.kind = Token::Kind::Newline;
    skip_blanks(true);
  } else if (is_letter(at())) {
    token.kind = Token::Kind::Word;
    while (is_letter(at()) || is_digit(at())) token.text += text_[position_++];
  } else if (is_digit(at()) || (at() == '.' && is_digit(at(1)))) {
    scan_number(token);
  } else if (at() == '`') {
    scan_quoted(token);
  } else {
    scan_symbol(token);
  }
  return token;
}

// Takes all that could belong to a number, so that the parser rejects `1x` whole.
void Lexer::scan_number(Token& token) {
  token.kind = Token::Kind::Number;
  const bool is_hexadecimal = at() == '0' && (at(1) == 'x' || at(1) == 'X');
  const auto at_exponent_sign = [&] {
    return (at() == '+' || at() == '-') && !is_hexadecimal && (token.text.ends_with('e') || token.text.ends_with('E'));
  };
  while (is_digit(at()) || is_letter(at()) || at() == '.' || at_exponent_sign()) token.text += text_[position_++];
}

void Lexer::scan_quoted(Token& token) {
  token.kind = Token::Kind::Quoted;
  for (++position_; at() != '`'; ++position_) {
    if (position_ == text_.size() || is_line_end(at())) fail(token, "this name has no closing backtick");
    if (at() != '\\') {
      token.text += at();
    } else if (at(1) == '`' || at(1) == '\\') {
      token.text += text_[++position_];
    } else {
      const std::array digits = {at(2), at(3)};
      unsigned code = 0;
      if (at(1) != 'x' || std::from_chars(digits.data(), digits.data() + 2, code, 16).ptr != digits.data() + 2) {
        fail(token, R"(the escapes in a name are \\, \` and \xNN)");
      }
      token.text += static_cast<char>(code);
      position_ += 3;
    }
  }
  ++position_;
}

void Lexer::scan_symbol(Token& token) {
  const std::string_view rest = text_.substr(position_);
  const auto* symbol = std::ranges::find_if(
      kSymbols, [&](std::string_view known) { return known.front() == rest.front() && rest.starts_with(known); });
  if (symbol == kSymbols.end()) fail(token, describe_stray(rest));
  token.kind = Token::Kind::Symbol;
  token.text = *symbol;
  position_ += symbol->size();
  if (token.is("(") || token.is("[")) ++open_brackets_;
  if ((token.is(")") || token.is("]")) && open_brackets_ > 0) --open_brackets_;
}

}  // namespace sdfuse::core
