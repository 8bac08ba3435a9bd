#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/fuzz/scope.h"

namespace sdfuse::core::fuzz {

/// What a program's expressions may hold.
struct Flavour {
  /// Every float stays a small whole number, so that no order of summation changes a result.
  bool whole_numbers = false;
  bool math_functions = false;
  double irregularity = 0;  ///< How often a subscript is reversed, clamped, periodic or indirect.
  bool extremes = false;    ///< Bounds, guards and values hold integers at the ends of 64 bits.
};

/// Writes random expressions that read only what the scope allows.
class ValueWriter {
 public:
  ValueWriter(Dice& dice, const Flavour& flavour, const Scope& scope) : dice_(dice), flavour_(flavour), scope_(scope) {}

  /// Reads `source`, if that is given and can be read here, often at several places.
  std::string value(Type type, const Storage* source);
  std::string condition();
  /// Any subscript in `valid`, the more irregular the better.
  std::optional<std::string> scattered_subscript(const Interval& valid);

 private:
  struct Read {
    std::vector<std::string> subscripts;
    std::vector<std::string> guards;
    std::vector<const Index*> used;
  };

  std::string expression(Type type, int depth);
  std::string combination(Type type, const std::string& a, const std::string& b);
  std::string function_of(Type type, const std::string& a);
  std::string leaf(Type type);
  std::string constant(Type type);
  std::optional<std::string> load(const Variable& variable, Type type);
  std::optional<std::string> subscript(const Interval& valid, Read& read);
  std::optional<std::string> subscript_by(const Index& index, const Interval& valid, Read& read);
  std::string index_condition();

  Dice& dice_;
  const Flavour& flavour_;
  const Scope& scope_;
};

/// The offsets that keep every index of `range` inside `valid`, if there are any.
std::optional<std::pair<int, int>> offsets_within(const Interval& range, const Interval& valid);

}  // namespace sdfuse::core::fuzz
