#pragma once

#include <string>
#include <vector>

#include "codegen/fortran/writer.h"
#include "runtime/arguments.h"

// A Fortran program that reads a routine's inputs from a file, calls it, and writes its results to another.
namespace sdfuse::core::fortran {

inline constexpr const char* kInputFile = "inputs";
inline constexpr const char* kOutputFile = "outputs";

struct Driver {
  /// For each of the routine's files: procedures for its modules, since only those can reach what is private.
  std::vector<Insertions> insertions;
  std::string procedures;  ///< The others.
};
/// Throws Error if the routine has a dummy argument that it cannot give.
Driver driver_of(const Routine& routine, const Program& program);
/// `counter` is the C function that says how many calls the generated code has served, if there is one.
std::string main_program(const std::string& counter);

struct Results {
  Arguments values;
  std::vector<std::string> texts;  ///< Of the shared character variables.
  std::vector<double> seconds;
  bool was_served = false;  ///< By the generated code.
  std::string printed;
};

std::string input_bytes(const Routine& routine, const Arguments& inputs, int repeats);
/// Throws Error if the bytes end early.
Results results_in(const std::string& bytes, const Routine& routine, const Program& program, const Arguments& inputs,
                   int repeats);

}  // namespace sdfuse::core::fortran
