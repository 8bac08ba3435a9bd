#include "io/dace/statements.h"

#include <algorithm>
#include <cctype>

#include "graph/validate.h"
#include "io/dace/sdfg.h"

namespace sdfuse::core::dace {
namespace {

constexpr auto kNowhere = std::string_view::npos;

struct Line {
  std::size_t indent = 0;
  std::string text;
};

std::string trimmed(std::string_view text) {
  const auto first = text.find_first_not_of(" \t\r");
  return first == kNowhere ? "" : std::string(text.substr(first, text.find_last_not_of(" \t\r") - first + 1));
}

int bracket_change(char letter) {
  return static_cast<int>(letter == '(' || letter == '[') - static_cast<int>(letter == ')' || letter == ']');
}

/// One statement each: without comments, joined inside brackets and split at semicolons.
std::vector<Line> logical_lines(std::string_view code) {
  std::vector<Line> lines;
  Line line;
  int open_brackets = 0;
  for (std::size_t i = 0; i <= code.size(); ++i) {
    if (i < code.size() && code[i] == '#') i = std::min(code.find('\n', i), code.size());
    const char letter = i < code.size() ? code[i] : '\n';
    open_brackets += bracket_change(letter);
    if (i == code.size() || (open_brackets <= 0 && (letter == '\n' || letter == ';'))) {
      if (line.text = trimmed(line.text); !line.text.empty()) lines.push_back(line);
      line = {letter == ';' ? line.indent : 0, ""};
    } else if (line.text.empty() && (letter == ' ' || letter == '\t')) {
      if (i == line.indent || code[i - line.indent - 1] == '\n') ++line.indent;
    } else {
      line.text += letter == '\n' ? ' ' : letter;
    }
  }
  return lines;
}

bool is_name_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

bool starts_with_word(std::string_view text, std::string_view word) {
  return text.starts_with(word) && (text.size() == word.size() || !is_name_letter(text[word.size()]));
}

Statement assignment(const std::string& text) {
  std::size_t end = std::ranges::find_if_not(text, is_name_letter) - text.begin();
  if (end > 0 && end < text.size() && text[end] == '[') {
    for (int open = bracket_change(text[end++]); open > 0 && end < text.size();) open += bracket_change(text[end++]);
  }
  const auto equals = text.find_first_not_of(" +-*/%&|^<>", end);
  const bool assigns = end > 0 && equals != kNowhere && text[equals] == '=' && text[equals + 1] != '=';
  const std::string operation = assigns ? trimmed(text.substr(end, equals - end)) : "";
  if (!assigns || operation == "<" || operation == ">") refuse("the statement '" + text + "'");
  return {text.substr(0, end), operation, trimmed(text.substr(equals + 1))};
}

Statement simple_statement(const std::string& text) {
  const std::size_t end = std::ranges::find_if_not(text, is_name_letter) - text.begin();
  const std::string rest = trimmed(text.substr(end));
  if (end == 0 || !rest.starts_with(':') || rest.size() == 1) return assignment(text);
  const auto equals = rest.find('=');
  return {.target = text.substr(0, end),
          .value = equals == kNowhere ? "" : trimmed(rest.substr(equals + 1)),
          .annotation = trimmed(rest.substr(0, equals).substr(1))};
}

class StatementParser {
 public:
  explicit StatementParser(std::string_view code) : lines_(logical_lines(code)) {}

  std::vector<Statement> all() {
    std::vector<Statement> statements = block(0);
    if (next_ < lines_.size()) throw Error("'" + lines_[next_].text + "' is wrongly indented");
    return statements;
  }

 private:
  bool next_is(std::size_t indent, std::string_view word) const {
    return next_ < lines_.size() && lines_[next_].indent == indent && starts_with_word(lines_[next_].text, word);
  }

  std::vector<Statement> block(int depth) {
    std::vector<Statement> statements;
    const std::size_t indent = next_ < lines_.size() ? lines_[next_].indent : 0;
    while (next_ < lines_.size() && lines_[next_].indent == indent) {
      if (next_is(indent, "if")) {
        statements.push_back(branch(depth + 1));
      } else if (const std::string& text = lines_[next_++].text; text != "pass") {
        statements.push_back(simple_statement(text));
      }
    }
    return statements;
  }

  /// Takes a line that ends in a colon and the block under it.
  std::vector<Statement> suite(int depth) {
    const Line& head = lines_[next_++];
    if (!head.text.ends_with(':') || next_ == lines_.size() || lines_[next_].indent <= head.indent) {
      refuse("the statement '" + head.text + "'");
    }
    return block(depth);
  }

  Statement branch(int depth) {
    if (depth > kMaxNesting) refuse("an 'if' nested this deep");
    const Line& head = lines_[next_];
    const std::size_t start = head.text.find("if") + 2;
    Statement statement{.value = head.text.substr(start, head.text.size() - start - 1), .then = suite(depth)};
    if (next_is(head.indent, "elif")) {
      statement.otherwise.push_back(branch(depth + 1));
    } else if (next_is(head.indent, "else")) {
      statement.otherwise = suite(depth);
    }
    return statement;
  }

  std::vector<Line> lines_;
  std::size_t next_ = 0;
};

}  // namespace

std::string Statement::full_value() const {
  return operation.empty() ? value : target + " " + operation + " (" + value + ")";
}

std::vector<Statement> parse_statements(std::string_view code) { return StatementParser(code).all(); }

}  // namespace sdfuse::core::dace
