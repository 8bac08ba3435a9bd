#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/load_options.h"

// An SDFG spells every expression in Python's syntax, but what one means depends on who wrote it.
namespace sdfuse::core::dace {

/// Whose rule holds for one construct.
enum class Meaning : std::uint8_t {
  Python,
  Compiled,  ///< Fortran's, which is also C's.
  Unknown,   ///< Refused, with the option that settles it.
};

struct Dialect {
  Meaning quotient;   ///< `7 / 2` is 3.5, or 3.
  Meaning int_floor;  ///< `int_floor(-3, 2)` is -2, or -1 where it is how DaCe printed a `/`.
  Meaning percent;    ///< `-3 % 2` is 1, or -1.
  Meaning update;     ///< The same for a `%` that makes up a whole tasklet or conflict resolution, as from `a %= b`.
  Meaning mod;        ///< `Mod(-3, 2)` likewise.
  Meaning halves;     ///< `round(2.5)` is 2, or 3.
  Meaning real_cast;  ///< `float(x)` has 64 bits, or 32.
  Meaning power;      ///< `2 ** -3` is 0.125, or 0.
  /// Whether `fmod` stands for Python's `%`.
  bool fmod_rounds_down = false;
  /// In a range, whether `j - 1` in `Mod(j - 1, N)` may be SymPy's form of `j + N - 1`, against the rule above.
  bool doubts_range_remainders = false;
  /// Whether `/` truncates in a range too, where it is otherwise exact.
  bool truncates_in_ranges = false;
  /// Whether a 32-bit integer wraps around. In Fortran it must not overflow.
  bool wraps_int32 = true;
  /// Whether a dense view of scattered elements holds those, as NumPy's reshape does, or the memory from the first on.
  bool reshapes_elements = false;
  /// Whether the elements of an array count with the first subscript running fastest.
  bool is_column_major = false;
  /// Whether `for i in range(a, b, s)` was saved with the test `i < b`, whatever the sign of the symbol `s`.
  bool assumes_rising_ranges = false;
  /// Whether `i = (a + b) / 2` on a transition was saved as `a/2 + b/2`, although each `/` truncates.
  bool spreads_quotients = false;
  /// Whether `i = floor(x)` on a transition was saved as `i = x`.
  bool drops_rounding = false;
};

/// What a file shows of its making.
class Provenance {
 public:
  explicit Provenance(std::string_view dace_version);

  void note_source_file(std::string_view name);
  /// Of a block or a tasklet.
  void note_label(std::string_view label);
  void note_connector(std::string_view name) { from_cartesian_ |= name.starts_with("gtOUT__"); }
  /// Python's front end and GT4Py list the arguments in their order.
  void note_argument_order() { has_signature_ = true; }

  /// From DaCe 2.0.0b1 on, a nested graph addresses the outer array itself rather than the subset on its edge.
  bool sees_whole_arrays() const { return release_ >= Release::TwoBeta1; }
  Dialect dialect(std::optional<SourceLanguage> given) const;

 private:
  enum class Release : std::uint8_t { One, TwoAlpha, TwoBeta1, Two };
  Release release_ = Release::One;
  bool from_python_ = false;
  bool from_fortran_ = false;
  bool from_cartesian_ = false;  ///< GT4Py's.
  bool has_signature_ = false;
};

/// Whether Python's front end gave a loop, or the state that tests its condition, this label for a `for` statement.
bool labels_range_loop(std::string_view label);

/// Whether Python's rule holds. Throws Error if the file cannot tell.
bool is_pythons(Meaning meaning, const std::string& construct);

}  // namespace sdfuse::core::dace
