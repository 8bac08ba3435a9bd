#include "io/dace/format/dialect.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "graph/error.h"

namespace sdfuse::core::dace {
namespace {

using enum Meaning;

// A graph that was built through DaCe's API, as gt4py.cartesian does, has no source but means what DaCe's C++ does.
// clang-format off
//                                quotient  int_floor percent   update    mod       halves    real_cast power
constexpr Dialect kFromPython  = {Python,   Python,   Python,   Python,   Python,   Python,   Python,   Python};
constexpr Dialect kFromFortran = {Compiled, Compiled, Compiled, Compiled, Compiled, Compiled, Compiled, Compiled};
constexpr Dialect kFromApi     = {Compiled, Python,   Compiled, Compiled, Compiled, Compiled, Compiled, Python};
constexpr Dialect kFromBoth    = {Unknown,  Unknown,  Unknown,  Unknown,  Unknown,  Unknown,  Unknown,  Unknown};
// clang-format on

/// Whether the text starts with the pattern, in which `#` stands for a number.
bool starts_like(std::string_view text, std::string_view pattern) {
  for (const char letter : pattern) {
    const std::size_t length = letter == '#' ? std::min(text.find_first_not_of("0123456789"), text.size())
                                             : static_cast<std::size_t>(text.starts_with(letter));
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

// Both front ends name blocks after their place in the source.
constexpr auto kPythonLabels =
    std::to_array<std::string_view>({"assign_#_#", "augassign_#_#", "BinOp_#", "if_#_guard", "for_#_guard"});
constexpr auto kFortranLabels =
    std::to_array<std::string_view>({"_state_l#_c#", "T_l#_c#", "FOR_l_#_c_#", "Conditional_l_#_c_#"});
constexpr auto kFortranFiles = std::to_array<std::string_view>({"fortran_parser.py", ".f90", ".F90", ".f", ".F"});

}  // namespace

Provenance::Provenance(std::string_view dace_version) {
  int major = 0;
  std::from_chars(dace_version.begin(), dace_version.end(), major);
  if (major < 2) return;
  release_ = dace_version.starts_with("2.0.0a") ? Release::TwoAlpha
             : dace_version == "2.0.0b1"        ? Release::TwoBeta1
                                                : Release::Two;
}

void Provenance::note_source_file(std::string_view name) {
  from_fortran_ |= std::ranges::any_of(kFortranFiles, [&](std::string_view end) { return name.ends_with(end); });
}

void Provenance::note_label(std::string_view label) {
  const auto fits = [&](std::string_view pattern) { return starts_like(label, pattern); };
  from_python_ |= std::ranges::any_of(kPythonLabels, fits);
  from_fortran_ |= std::ranges::any_of(kFortranLabels, fits);
}

Dialect Provenance::dialect(std::optional<SourceLanguage> given) const {
  const bool fortran = given ? given == SourceLanguage::Fortran : from_fortran_;
  const bool python =
      given ? given == SourceLanguage::Python : from_python_ || (has_signature_ && !fortran && !from_cartesian_);
  Dialect result = python && fortran ? kFromBoth : python ? kFromPython : fortran ? kFromFortran : kFromApi;
  const bool only_python = python && !fortran;
  const bool only_fortran = fortran && !python;
  const bool saves_through_sympy = release_ >= Release::TwoAlpha;
  result.fmod_rounds_down = from_cartesian_;
  result.doubts_range_remainders = !python && !fortran && release_ < Release::Two;
  result.truncates_in_ranges = only_fortran;
  result.wraps_int32 = !only_fortran;
  result.reshapes_elements = only_python;
  result.is_column_major = only_fortran;
  result.assumes_rising_ranges = only_python;
  result.spreads_quotients = only_fortran && saves_through_sympy;
  result.drops_rounding = only_python && saves_through_sympy;
  if (release_ >= Release::Two) {  // It has a spelling for each remainder, which its front ends choose, but for `%=`.
    if (!python) result.int_floor = Compiled;
    result.percent = Compiled;
    result.mod = Python;
  }
  return result;
}

bool labels_range_loop(std::string_view label) {
  // Inlining puts the labels of the loops around it in front, and numbers those that repeat.
  const std::string_view own = label.substr(std::min(label.rfind("for_"), label.size()));
  return starts_like(own, "for_#_guard") ||
         (starts_like(own, "for_#") && own.find_first_not_of("0123456789_", 4) == std::string_view::npos);
}

bool is_pythons(Meaning meaning, const std::string& construct) {
  if (meaning != Unknown) return meaning == Python;
  throw Error(construct +
              " differs between Python and Fortran, and the file does not tell which it was made from; "
              "say it with --source-language");
}

}  // namespace sdfuse::core::dace
