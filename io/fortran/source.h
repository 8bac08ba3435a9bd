#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/routine.h"

// Cuts Fortran into statements, and no finer. gfortran's dump has no lines and no names of constructs, but it shows
// labels. So each statement gets a label, which leads from the dump back to the text.
namespace sdfuse::core::fortran {

struct SourceStatement {
  SourceLocation location;
  Gap gap;  ///< Before it.
  int label = 0;
  std::string text;                     ///< On one line, without its label and comments.
  std::string key;                      ///< The same in lower case, without blanks, and with empty strings.
  std::vector<std::string> directives;  ///< The keys of the OpenMP and OpenACC directives before it.

  /// The name before `do`, `if` and the like, if any.
  std::string construct_name() const;
  /// The key without a leading `if (...)`.
  std::string_view action() const;
  /// Its names and keywords in order, in lower case.
  std::vector<std::string> words() const;
};

struct SourceForm {
  bool is_fixed = false;
  std::size_t fixed_width = 72;
  bool has_openmp = false;  ///< Lines after `!$ ` are code.
};

struct IncludedFile {
  std::string name;
  std::string text;
};
/// Finds the file of an `include` line.
using IncludeFinder = std::function<std::optional<IncludedFile>(const std::string& name)>;

class Source {
 public:
  /// `text` may hold the preprocessor's line markers. In those the file itself is called `marked_as`.
  Source(std::string_view text, const std::string& name, const std::string& marked_as, SourceForm form,
         const IncludeFinder& find);

  const std::vector<SourceStatement>& statements() const { return statements_; }
  /// For the compiler: one labelled statement to a line, in the same form.
  std::string labelled_text() const;
  /// The positions of the statements with this label. Only the author's labels occur more than once.
  std::vector<std::size_t> labelled(int label) const;

  std::map<std::string, SourceFile::Module> modules() const;
  std::set<std::string> used_modules() const;
  /// The files that the preprocessor's markers name.
  const std::set<std::string>& marked_files() const { return marked_files_; }

 private:
  void add_labels();

  std::set<std::string> marked_files_;
  std::vector<SourceStatement> statements_;
  std::multimap<int, std::size_t> labels_;
};

std::string lower_case(std::string_view text);
bool is_name_letter(char letter);
std::string_view leading_name(std::string_view text);

}  // namespace sdfuse::core::fortran
