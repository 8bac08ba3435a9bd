#pragma once

#include <string>
#include <vector>

#include "graph/program.h"
#include "passes/options.h"

namespace sdfuse::core {

struct GeneratedCode {
  std::string source_name;  ///< A safe file name: `column.cpp` or `column.cu`.
  std::string source;       ///< Compiles by itself, without the header.
  std::string header_name;
  std::string header;
  /// What the source needs from its compiler (GCC or Clang, or nvcc) to keep its promises and its speed.
  std::vector<std::string> flags;
  std::vector<std::string> libraries;  ///< Linker arguments, such as `-lblas`.
  int kernels = 0;                     ///< Launch sites: a loop's body once, a pack once, library calls and copies too.
};

/// Prints the result of schedule() for Options::device.
GeneratedCode generate(const Program& scheduled, const Options& options);

}  // namespace sdfuse::core
