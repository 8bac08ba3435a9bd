#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "sdfuse/arguments.h"

#pragma GCC visibility push(default)
namespace sdfuse {

/// Set fields by name: later releases add to them.
struct FortranSources {
  /// The routine's file, and those of all that it calls, in any order. The extension decides the form.
  std::vector<std::filesystem::path> files;
  /// `name` or `module::name`. If empty, the only procedure that no other calls.
  std::string entry;
  /// For include files and compiled modules.
  std::vector<std::filesystem::path> include_folders;
  /// For the preprocessor: `NAME` or `NAME=VALUE`.
  std::vector<std::string> macros;
  /// Further arguments for gfortran, such as `-fdefault-real-8`.
  std::vector<std::string> flags;
};

/// Reads a routine with gfortran, or the one that $SDFUSE_FC names. For this program, though for none that is derived
/// from it, emit() also writes the replacement of the routine's file, and check() compares with the original.
Program load_fortran(const FortranSources& sources);
/// By its extension. Program::load reads such a file with load_fortran.
bool is_fortran_file(const std::filesystem::path& file);

/// The seconds of each call.
struct Timings {
  std::vector<double> original;
  std::vector<double> generated;  ///< On the CPU, of the replacement.
  bool was_declined = false;      ///< The replacement left these calls to the original.
};
/// Times a program from Fortran, and its original under `-O3 -march` and FortranSources::flags, on the same inputs.
Timings time_with_original(const Program& program, const Arguments& inputs, const Options& options, int repeats);

}  // namespace sdfuse
#pragma GCC visibility pop
