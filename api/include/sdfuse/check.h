#pragma once

#include <cstdint>
#include <string>

#include "sdfuse/arguments.h"

#pragma GCC visibility push(default)
namespace sdfuse {

struct Verdict {
  bool passed = false;
  std::int64_t compared = 0;      ///< Elements that the program may write, over all sets of inputs.
  std::int64_t not_a_number = 0;  ///< How many of those are NaN without optimization, and so show little.
  double tolerance = 0;           ///< Relative, for floats. 0 means the same bits.
  std::string difference;         ///< On failure: the first element that differs, or the error that stopped the run.
  std::string cause;              ///< On failure: the first rewrite, or else the stage, that changes the result.
  bool against_original = false;  ///< The results were also compared with those of the compiled Fortran.
  bool was_declined = false;      ///< The generated code left a call to that Fortran, which shows little.
};

/// Runs the program on the target with and without optimization, and compares. The inputs stay as they are.
/// A program from Fortran is also compared with the original, on the CPU through its replacement.
/// Throws Error if the program itself fails on them, for instance by an access out of bounds.
Verdict check(const Program& program, const Arguments& inputs, const Options& options = {});
/// The same on two sets of random inputs: one positive, and one of both signs.
Verdict check(const Program& program, const Options& options = {});

std::string to_text(const Verdict& verdict);
std::string to_json(const Verdict& verdict);

}  // namespace sdfuse
#pragma GCC visibility pop
