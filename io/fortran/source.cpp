#include "io/fortran/source.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace sdfuse::core::fortran {
namespace {

constexpr std::string_view kBlanks = " \t\f\r";
constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kFixedMargin = 6;
constexpr int kLargestLabel = 99999;
constexpr int kDeepestInclude = 32;
constexpr int kMostIncludes = 10000;
constexpr int kLongestRepeat = 10000;

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kBlanks);
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(kBlanks) + 1 - first);
}

int number_at(std::string_view text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::string key_of(std::string_view text) {
  std::string key;
  char quote = 0;
  for (const char letter : text) {
    if (quote == 0 && kBlanks.find(letter) == std::string_view::npos) key += letter;
    if (quote == letter) {
      key += std::exchange(quote, 0);
    } else if (quote == 0 && (letter == '\'' || letter == '"')) {
      quote = letter;
    }
  }
  return lower_case(key);
}

/// The position of the first `wanted` outside all parentheses.
std::size_t outermost(std::string_view key, char wanted) {
  int depth = 0;
  for (std::size_t i = 0; i < key.size(); ++i) {
    if (key[i] == '(') ++depth;
    if (key[i] == ')') --depth;
    if (depth == 0 && key[i] == wanted) return i;
  }
  return std::string_view::npos;
}

/// Whether it starts with one of these keywords, rather than with a variable that is named like them.
bool is_keyword(std::string_view key, std::initializer_list<std::string_view> keywords) {
  return std::ranges::any_of(keywords, [&](std::string_view word) { return key.starts_with(word); }) &&
         outermost(key, '=') == std::string_view::npos && key.substr(leading_name(key).size(), 1) != ":";
}

/// Whether it follows the `contains` of a derived type.
bool is_binding(std::string_view key) {
  return std::ranges::any_of(std::array{"procedure", "generic", "final", "private", "endtype"},
                             [&](const char* word) { return key.starts_with(word); });
}

/// `2*7` as `7,7`, since the dump leaves out the counts.
std::string with_repeats_spelled_out(std::string_view text) {
  if (text.find_first_of("'\"") != std::string_view::npos) return std::string(text);
  std::string result;
  for (bool in_values = false; !text.empty();) {
    const std::size_t end = std::min(text.find_first_of(",/"), text.size());
    const std::string_view item = text.substr(0, end);
    const std::size_t star = item.find('*');
    const std::string_view count = trimmed(item.substr(0, star));
    const bool repeats = in_values && star != std::string_view::npos && number_at(count) <= kLongestRepeat &&
                         number_at(count) > 0 && count.find_first_not_of(kDigits) == std::string_view::npos;
    for (int i = 0; i < (repeats ? number_at(count) : 1); ++i)
      result.append(i > 0 ? "," : "").append(repeats ? item.substr(star + 1) : item);
    result += text.substr(end, 1);
    if (text.substr(end, 1) == "/") in_values = !in_values;
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return result;
}

class Scanner {
 public:
  Scanner(SourceForm form, const IncludeFinder& find, std::set<std::string>& marked_files)
      : form_(form), find_(find), marked_files_(marked_files) {}

  std::vector<SourceStatement> run(std::string_view text, const std::string& name, const std::string& marked_as) && {
    name_ = std::make_shared<const std::string>(name);
    marked_as_ = marked_as;
    scan(text, {name_, 0});
    finish();
    return std::move(statements_);
  }

 private:
  void scan(std::string_view text, SourceLocation start) {
    const SourceLocation before = std::exchange(here_, std::move(start));
    while (!text.empty()) {
      std::string_view line = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(line.size() + 1, text.size()));
      if (line.ends_with('\r')) line.remove_suffix(1);
      ++here_.line;
      if (line.starts_with('#')) {
        follow_marker(line);
        continue;
      }
      if (here_.file == name_) own_line_ = here_.line;
      if (!include(line)) form_.is_fixed ? fixed_line(std::string(line)) : free_line(std::string(line));
    }
    here_ = before;
  }

  // The preprocessor leaves an empty line for an `#include`, so the marker after it has no line of its own.
  void follow_marker(std::string_view line) {
    const std::size_t open = line.find('"');
    const int number = number_at(trimmed(line.substr(1)));
    if (number <= 0 || open == std::string_view::npos) return;
    std::string file;
    for (std::size_t i = open + 1; i < line.size() && line[i] != '"'; ++i)
      file += line[line[i] == '\\' && i + 1 < line.size() ? ++i : i];
    if (file != marked_as_) marked_files_.insert(file);
    here_ = {file == marked_as_ ? name_ : std::make_shared<const std::string>(file), std::min(number, 1 << 30) - 1};
  }

  bool include(std::string_view line) {
    const std::size_t open = line.find_first_of("'\"");
    if (open == std::string_view::npos || key_of(line.substr(0, open)) != "include" || continues_) return false;
    const std::string name(line.substr(open + 1, line.find(line[open], open + 1) - open - 1));
    const std::optional<IncludedFile> file = find_(name);
    if (!file) throw Error(here_, "cannot find the included file '" + name + "'; name its folder with -I");
    if (++depth_ > kDeepestInclude || ++includes_ > kMostIncludes)
      throw Error(here_, "'" + name + "' includes itself, or too many files are included");
    scan(file->text, {std::make_shared<const std::string>(file->name), 0});
    --depth_;
    return true;
  }

  /// For a comment that starts at `mark`: notes a directive, or makes code of a conditional line.
  bool becomes_code(std::string& line, std::size_t mark) {
    const std::string word = lower_case(line.substr(mark + 1, 4));
    if (word == "$omp" || word == "$acc") directives_.push_back(key_of(line.substr(mark + 2)));
    if (!form_.has_openmp || !(word.starts_with("$ ") || word.starts_with("$\t") || word.starts_with("$&")))
      return false;
    line.replace(mark, 2, "  ");
    return true;
  }

  void free_line(std::string line) {
    std::size_t first = line.find_first_not_of(kBlanks);
    if (first != std::string::npos && line[first] == '!' && !becomes_code(line, first)) return;
    first = line.find_first_not_of(kBlanks);
    if (first == std::string::npos) return;
    const bool resumes = std::exchange(continues_, false);
    if (resumes && line[first] != '&' && quote_ == 0) open_.text += ' ';
    add(line, resumes && line[first] == '&' ? first + 1 : first);
    const std::size_t last = open_.text.find_last_not_of(kBlanks);
    continues_ = last != std::string::npos && open_.text[last] == '&';
    continues_ ? open_.text.resize(last) : finish();
  }

  void fixed_line(std::string line) {
    if (line.find_first_of("cC*!") == 0 && !becomes_code(line, 0)) return;
    std::size_t start = kFixedMargin;
    std::size_t mark = kFixedMargin - 1;
    if (const std::size_t tab = line.find('\t'); tab < kFixedMargin) {
      mark = line.find_first_of("123456789", tab) == tab + 1 ? tab + 1 : tab;
      start = mark + 1;
    }
    line.resize(std::min(line.size(), start + form_.fixed_width - kFixedMargin));
    const std::size_t first = line.find_first_not_of(kBlanks);
    if (first == std::string::npos || (line[first] == '!' && first != mark)) return;
    line.resize(std::max(line.size(), start), ' ');
    if (line.find_first_of(" \t0", mark) == mark) {
      finish();
      open_.text = key_of(line.substr(0, mark)) + " ";
      begin(0);
    }
    add(line, start);
  }

  void begin(std::size_t column) {
    open_.location = here_;
    open_.directives = std::exchange(directives_, {});
    if (own_line_ > last_line_) open_.gap = {own_line_, 0};
    if (own_line_ == last_line_ && here_.file == name_ && column > 0) open_.gap = {own_line_, column};
  }

  void add(std::string_view line, std::size_t start) {
    for (std::size_t i = start; i < line.size() && (quote_ != 0 || line[i] != '!'); ++i) {
      const char letter = line[i];
      if (quote_ == 0 && letter == ';') {
        finish();
        continue;
      }
      if (quote_ == letter) {
        quote_ = 0;
      } else if (quote_ == 0 && (letter == '\'' || letter == '"')) {
        quote_ = letter;
      }
      if (!open_.location.known() && kBlanks.find(letter) != std::string_view::npos) continue;
      if (!open_.location.known()) begin(i);
      open_.text += letter;
      last_line_ = own_line_;
    }
    // The blanks up to the last column belong to a string that is continued.
    if (form_.is_fixed && quote_ != 0 && form_.fixed_width < kLongestRepeat)
      open_.text.append(form_.fixed_width - kFixedMargin - (line.size() - start), ' ');
  }

  void finish() {
    SourceStatement statement = std::exchange(open_, {});
    quote_ = 0;
    const std::string_view text = trimmed(statement.text);
    statement.label = std::clamp(number_at(text), 0, kLargestLabel);
    statement.text = std::string(trimmed(text.substr(std::min(text.find_first_not_of(kDigits), text.size()))));
    statement.key = key_of(statement.text);
    if (statement.key.empty()) return;
    if (is_keyword(statement.key, {"data"})) statement.text = with_repeats_spelled_out(statement.text);
    // gfortran fails to dump a label on these. Jumping behind them comes to the same.
    const bool moves_label =
        statement.label != 0 && is_keyword(statement.key, {"endif", "endselect", "endassociate", "endblock"});
    const int moved = moves_label ? std::exchange(statement.label, 0) : 0;
    open_labelled_loop(statement);
    statements_.push_back(statement);
    if (moves_label) statements_.push_back({statement.location, {}, moved, "continue", "continue"});
    bool ends_itself = is_keyword(statement.key, {"enddo"});
    for (const int label = std::max(moved, statement.label); !loops_.empty() && loops_.back().first == label;) {
      const std::string end = "end do " + loops_.back().second;
      if (!std::exchange(ends_itself, false)) statements_.push_back({statement.location, {}, 0, end, key_of(end)});
      loops_.pop_back();
    }
  }

  /// `do 10 i = ...` gets an `end do` instead, since the dump does not show clearly where it ends.
  void open_labelled_loop(SourceStatement& statement) {
    const std::string name = statement.construct_name();
    const std::string_view key = std::string_view(statement.key).substr(name.empty() ? 0 : name.size() + 1);
    if (!key.starts_with("do") || number_at(key.substr(2)) <= 0) return;
    const std::size_t sign = outermost(key, '=');
    if (sign != std::string_view::npos && outermost(key.substr(sign), ',') == std::string_view::npos) return;
    loops_.emplace_back(number_at(key.substr(2)), name);
    std::string& text = statement.text;
    const std::size_t digits = text.find_first_of(kDigits, name.empty() ? 0 : text.find(':'));
    text.replace(digits, text.find_first_not_of("0123456789 \t,", digits) - digits, " ");
    statement.key = key_of(text);
  }

  SourceForm form_;
  const IncludeFinder& find_;
  std::set<std::string>& marked_files_;
  std::shared_ptr<const std::string> name_;
  std::string marked_as_;
  SourceLocation here_;
  int own_line_ = 0;   ///< In the file itself: the current line, or the one that includes it.
  int last_line_ = 0;  ///< The same for the last code.
  int depth_ = 0;
  int includes_ = 0;
  SourceStatement open_;
  char quote_ = 0;
  bool continues_ = false;
  std::vector<std::string> directives_;
  std::vector<std::pair<int, std::string>> loops_;  ///< The labels that end open loops, with their names.
  std::vector<SourceStatement> statements_;
};

}  // namespace

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

bool is_name_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9') ||
         letter == '_' || letter == '$';
}

std::string_view leading_name(std::string_view text) {
  return {text.begin(), std::ranges::find_if_not(text, is_name_letter)};
}

std::string SourceStatement::construct_name() const {
  const std::string name(leading_name(key));
  return key.starts_with(name + ":") ? name : "";
}

std::string_view SourceStatement::action() const {
  return std::string_view(key).substr(key.starts_with("if(") ? outermost(key, ')') + 1 : 0);
}

std::vector<std::string> SourceStatement::words() const {
  std::vector<std::string> result;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view word = leading_name(rest);
    if (!word.empty()) result.push_back(lower_case(word));
    rest.remove_prefix(std::max<std::size_t>(word.size(), 1));
  }
  return result;
}

Source::Source(std::string_view text, const std::string& name, const std::string& marked_as, SourceForm form,
               const IncludeFinder& find)
    : statements_(Scanner(form, find, marked_files_).run(text, name, marked_as)) {
  add_labels();
}

void Source::add_labels() {
  for (std::size_t i = 0; i < statements_.size(); ++i) {
    if (statements_[i].label != 0) labels_.emplace(statements_[i].label, i);
  }
  int next = 0;
  for (std::size_t i = 0; i < statements_.size(); ++i) {
    SourceStatement& statement = statements_[i];
    if (statement.label != 0 ||
        is_keyword(statement.key, {"end", "else", "case", "typeis", "classis", "classdefault", "rank", "contains"})) {
      continue;
    }
    while (labels_.contains(++next)) continue;
    if (next > kLargestLabel)
      throw Error(statement.location, fmt::format("a file of more than {} statements is not supported", kLargestLabel));
    statement.label = next;
    labels_.emplace(next, i);
  }
}

std::string Source::labelled_text() const {
  std::string text;
  for (const SourceStatement& statement : statements_)
    text += fmt::format("{:<6}{}\n", statement.label == 0 ? "" : std::to_string(statement.label), statement.text);
  return text;
}

std::vector<std::size_t> Source::labelled(int label) const {
  std::vector<std::size_t> positions;
  for (auto [at, end] = labels_.equal_range(label); at != end; ++at) positions.push_back(at->second);
  return positions;
}

std::map<std::string, SourceFile::Module> Source::modules() const {
  std::map<std::string, SourceFile::Module> result;
  SourceFile::Module* open = nullptr;
  int interfaces = 0;
  // Each `contains` of a module or procedure opens a list of procedures. An `end` where one could start closes it.
  int lists = 0;
  bool is_between_procedures = false;
  for (auto at = statements_.begin(); at != statements_.end(); ++at) {
    const std::string& key = at->key;
    if (is_keyword(key, {"interface", "abstractinterface"})) ++interfaces;
    if (is_keyword(key, {"endinterface"})) --interfaces;
    if (open == nullptr && interfaces == 0 && key.starts_with("module") && leading_name(key) == key)
      open = &result[key.substr(key.find('e') + 1)];
    if (open == nullptr || interfaces > 0) continue;
    const bool is_end = key == "end" || is_keyword(key, {"endsubroutine", "endfunction", "endmodule"});
    if (key == "contains" && std::next(at) != statements_.end() && !is_binding(std::next(at)->key)) ++lists;
    open->has_contains = open->has_contains || lists > 0;
    if (is_end && (lists == 0 || (is_between_procedures && --lists == 0))) std::exchange(open, nullptr)->end = at->gap;
    is_between_procedures = is_end || key == "contains";
  }
  return result;
}

std::set<std::string> Source::used_modules() const {
  std::set<std::string> names;
  for (const SourceStatement& statement : statements_) {
    const std::string_view key = statement.key;
    const std::size_t colons = key.find("::");
    if (key.starts_with("use")) names.emplace(leading_name(key.substr(colons == std::string::npos ? 3 : colons + 2)));
  }
  return names;
}

}  // namespace sdfuse::core::fortran
