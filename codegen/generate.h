#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "graph/program.h"
#include "passes/options.h"

namespace sdfuse::core {

/// One function of the generated source that the entry launches.
struct GeneratedKernel {
  std::string name;
  const Node* node = nullptr;  ///< In the scheduled program.
  std::string source;
  // The rest is for CUDA.
  int threads = 0;
  std::int64_t shared_bytes = 0;
  std::vector<std::pair<std::int64_t, std::int64_t>> parameters;  ///< The offset and size of each.
};

struct GeneratedCode {
  std::string source_name;  ///< A safe file name: `column.cpp` or `column.cu`.
  std::string source;       ///< Compiles by itself, without the header.
  std::string header_name;
  std::string header;
  /// What the source needs from its compiler (GCC or Clang, or nvcc) to keep its promises and its speed.
  std::vector<std::string> flags;
  std::vector<std::string> libraries;  ///< Linker arguments, such as `-lblas`.
  int kernels = 0;                     ///< Launch sites: a loop's body once, a pack once, library calls and copies too.
  std::vector<GeneratedKernel> functions;
};

/// Prints the result of schedule() for Options::device.
GeneratedCode generate(const Program& scheduled, const Options& options);

}  // namespace sdfuse::core
