#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "sdfuse/arguments.h"

#pragma GCC visibility push(default)
namespace sdfuse {

/// Generated code. It needs no sdfuse library.
struct Code {
  std::string source_name;  ///< Such as `column.cpp` or `column.cu`.
  std::string source;
  std::string header_name;
  std::string header;
  std::vector<std::string> compile_flags;  ///< What the source needs to keep its promises and its speed.
  std::vector<std::string> link_flags;
  std::string fortran_name;        ///< Such as `column_interface.f90`.
  std::string fortran;             ///< A module that declares what the header does.
  std::string choices;             ///< What the schedule chose for each kernel, as JSON for Options::choices.
  std::string replacement_name;    ///< For a program from Fortran, such as `scheme_sdfuse.F90`.
  std::string replacement;         ///< The routine's file, which now calls the generated code.
  std::vector<std::string> reads;  ///< For a program from Fortran: its sources, include files and compiled modules.
};

/// Optimizes the program and prints it for the target.
Code emit(const Program& program, const Options& options = {});
/// Writes the source, the header and any replacement, making the folder if need be.
void save(const Code& code, const std::filesystem::path& folder, bool with_fortran = false);
/// The names and flags, without the code.
std::string to_json(const Code& code);

/// A program that is ready to run. Copies are cheap, and threads may call one at once, each with its own Arguments.
class Executable {
 public:
  /// Optimizes and compiles the program, or finds it in the cache on disk.
  explicit Executable(const Program& program, const Options& options = {});

  /// Updates the arguments in place. They are checked first, so an Error about them leaves them as they were.
  /// With arrays on a device it only enqueues the work. A GPU works on copies of arrays on the host, and waits.
  void run(Arguments& arguments) const;
  /// Like run(), but `repeats` times, each from the same inputs on the host. Returns the seconds of each call.
  std::vector<double> time(Arguments& arguments, int repeats) const;

  std::size_t workspace_size(Arguments& arguments) const;
  /// The type, shape and strides that an argument needs beside the others, so that the caller can allocate it.
  ArrayView layout_of(const std::string& argument, Arguments& others) const;

 private:
  struct Data;

  std::shared_ptr<Data> data_;
};

}  // namespace sdfuse
#pragma GCC visibility pop
