#include "io/dace/format/statements.h"

#include <algorithm>
#include <iterator>

#include "graph/limits.h"
#include "io/dace/format/sdfg.h"

namespace sdfuse::core::dace {
namespace {

using Statements = std::vector<Statement>;

struct Line {
  std::size_t indent = 0;
  std::string text;
};

/// Without comments, and joined inside brackets.
std::vector<Line> logical_lines(std::string_view code) {
  std::string plain;
  for (const std::string& line : split(code, '\n')) plain += line.substr(0, line.find('#')) + '\n';
  std::vector<Line> lines;
  for (std::string_view rest = plain; !rest.empty();) {
    const std::string_view whole = rest.substr(0, find_outside_brackets(rest, '\n'));
    Line line{whole.find_first_not_of(" \t"), trimmed(whole)};
    std::ranges::replace(line.text, '\n', ' ');
    if (!line.text.empty()) lines.push_back(std::move(line));
    rest.remove_prefix(std::min(whole.size() + 1, rest.size()));
  }
  return lines;
}

std::string first_word(std::string_view text) { return {text.begin(), std::ranges::find_if_not(text, is_name_letter)}; }

[[noreturn]] void refuse_statement(const std::string& text) { refuse("the statement '" + text + "'"); }

/// The position of the `=` that assigns, or npos.
std::size_t assignment_sign(std::string_view text) {
  const auto sign = find_outside_brackets(text, '=');
  if (sign == std::string_view::npos || sign == 0 || text.substr(sign).starts_with("==")) return std::string_view::npos;
  const std::string_view before = text.substr(0, sign);
  const bool shifts = before.ends_with("<<") || before.ends_with(">>");
  return shifts || std::string_view("<>!").find(before.back()) == std::string_view::npos ? sign
                                                                                         : std::string_view::npos;
}

bool is_target(const std::string& text) {
  const auto end = std::ranges::find_if_not(text, [](char letter) { return is_name_letter(letter) || letter == '.'; });
  return end != text.begin() && (end == text.end() || (*end == '[' && text.ends_with(']')));
}

class StatementParser {
 public:
  StatementParser(std::string_view code, int& temporaries) : lines_(logical_lines(code)), temporaries_(temporaries) {}

  Statements all() {
    Statements statements = block(0);
    if (next_ < lines_.size()) throw Error("'" + lines_[next_].text + "' is wrongly indented");
    return statements;
  }

 private:
  bool next_is(std::size_t indent, std::string_view word) const {
    return next_ < lines_.size() && lines_[next_].indent == indent && first_word(lines_[next_].text) == word;
  }

  Statements block(int depth) {
    Statements statements;
    const std::size_t indent = next_ < lines_.size() ? lines_[next_].indent : 0;
    while (next_ < lines_.size() && lines_[next_].indent == indent) {
      if (next_is(indent, "if") || next_is(indent, "while") || next_is(indent, "for")) {
        statements.push_back(compound(depth + 1));
      } else {
        add_line(lines_[next_++].text, statements);
      }
    }
    return statements;
  }

  /// Takes a line with a colon and the statements that follow it. `head` gets what stands between the keyword and it.
  Statements suite(int depth, std::string& head) {
    const Line& line = lines_[next_++];
    const auto colon = find_outside_brackets(line.text, ':');
    if (colon == std::string_view::npos) refuse_statement(line.text);
    head = trimmed(line.text.substr(0, colon).substr(first_word(line.text).size()));
    if (colon + 1 < line.text.size()) {
      Statements statements;
      add_line(line.text.substr(colon + 1), statements);
      return statements;
    }
    if (next_ == lines_.size() || lines_[next_].indent <= line.indent) refuse_statement(line.text);
    return block(depth);
  }

  Statement compound(int depth) {
    if (depth > kMaxNesting) refuse("nesting deeper than " + std::to_string(kMaxNesting) + " levels");
    const Line& line = lines_[next_];
    const std::string keyword = first_word(line.text);
    Statement statement{.kind = keyword == "for"     ? Statement::Kind::For
                                : keyword == "while" ? Statement::Kind::While
                                                     : Statement::Kind::If};
    statement.body = suite(depth, statement.value);
    if (statement.kind == Statement::Kind::For) {
      statement.target = first_word(statement.value);
      const std::string rest = trimmed(statement.value.substr(statement.target.size()));
      if (statement.target.empty() || first_word(rest) != "in") refuse_statement(line.text);
      statement.value = rest.substr(2);
    } else if (statement.kind == Statement::Kind::If && next_is(line.indent, "elif")) {
      statement.otherwise.push_back(compound(depth + 1));
    } else if (statement.kind == Statement::Kind::If && next_is(line.indent, "else")) {
      std::string nothing;
      statement.otherwise = suite(depth, nothing);
    }
    return statement;
  }

  void add_line(std::string_view text, Statements& statements) {
    for (const std::string& part : split(text, ';')) add_simple(trimmed(part), statements);
  }

  void add_simple(const std::string& text, Statements& statements) {
    if (text.empty() || text == "pass") return;
    if (text == "break" || text == "continue") {
      return statements.push_back({.kind = text == "break" ? Statement::Kind::Break : Statement::Kind::Continue});
    }
    const auto sign = assignment_sign(text);
    const std::string left = trimmed(text.substr(0, sign));
    const std::string value = sign == std::string_view::npos ? "" : trimmed(text.substr(sign + 1));
    const std::string name = first_word(left);
    if (const std::string rest = trimmed(left.substr(name.size()));
        !name.empty() && rest.size() > 1 && rest[0] == ':') {
      return statements.push_back({.target = name, .value = value, .annotation = trimmed(rest.substr(1))});
    }
    const std::string target = left.substr(0, left.find_last_not_of(" +-*/%&|^<>") + 1);
    if (sign == std::string_view::npos) {
      if (!add_procedure(text, "", statements)) refuse_statement(text);
    } else if (target != left) {
      if (!is_target(target)) refuse_statement(text);
      statements.push_back({.target = target, .operation = trimmed(left.substr(target.size())), .value = value});
    } else if (!add_assignment(tuple_items(left), value, statements)) {
      refuse_statement(text);
    }
  }

  bool add_assignment(const std::vector<std::string>& targets, const std::string& value, Statements& statements) {
    if (targets.empty() || !std::ranges::all_of(targets, is_target)) return false;
    if (targets.size() == 1) {
      if (!add_procedure(value, targets[0], statements)) statements.push_back({.target = targets[0], .value = value});
      return true;
    }
    std::vector<std::string> values = tuple_items(value);
    if (values.size() != targets.size()) return false;
    for (std::string& item : values) {
      statements.push_back({.target = fresh_prefix() + "item", .value = item});
      item = statements.back().target;
    }
    for (std::size_t i = 0; i < targets.size(); ++i) statements.push_back({.target = targets[i], .value = values[i]});
    return true;
  }

  bool add_procedure(const std::string& text, const std::string& target, Statements& statements) {
    const std::optional<CallText> call = as_call(text);
    const std::optional<std::string> code = call ? procedure_code(*call, target, fresh_prefix()) : std::nullopt;
    if (code) std::ranges::move(StatementParser(*code, temporaries_).all(), std::back_inserter(statements));
    return code.has_value();
  }

  std::string fresh_prefix() { return "__sdfuse" + std::to_string(++temporaries_) + "_"; }

  std::vector<Line> lines_;
  std::size_t next_ = 0;
  int& temporaries_;
};

}  // namespace

std::string Statement::full_value() const {
  return operation.empty() ? value : target + " " + operation + " (" + value + ")";
}

std::vector<Statement> parse_statements(std::string_view code) {
  int temporaries = 0;
  return StatementParser(code, temporaries).all();
}

}  // namespace sdfuse::core::dace
