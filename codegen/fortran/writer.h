#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/routine.h"

namespace sdfuse::core::fortran {

/// Indented Fortran, in either form.
class FortranWriter {
 public:
  explicit FortranWriter(bool is_fixed_form = false) : is_fixed_form_(is_fixed_form) {}

  /// Continues a long statement on further lines. Its strings must be short.
  void line(std::string_view statement);
  void open(std::string_view statement);
  void close(std::string_view statement);
  void comment(std::string_view text);
  const std::string& text() const { return text_; }

 private:
  std::size_t margin() const;

  bool is_fixed_form_;
  std::size_t depth_ = 0;
  std::string text_;
};

/// An expression with exactly these bytes.
std::string text_literal(std::string_view text);

using Insertions = std::vector<std::pair<Gap, std::string>>;
/// The file's text with these lines put in. Throws Error for a gap that it does not have.
std::string with_insertions(const SourceFile& file, Insertions insertions);

}  // namespace sdfuse::core::fortran
