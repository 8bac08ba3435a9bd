#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/program.h"
#include "passes/options.h"
#include "runtime/compiler.h"
#include "runtime/fork.h"

namespace sdfuse::core {

/// What GCC and Clang need to build generated code as a shared library with the floating-point behaviour of `mode`.
std::vector<std::string> shared_library_flags(FpMode mode);

/// The entry of a compiled program, behind one signature for all programs.
class LoadedEntry {
 public:
  /// Compiles `job`, whose source is generated from `scheduled`, as a shared library and loads it.
  LoadedEntry(const Program& scheduled, Device device, CompileJob job);

  std::size_t workspace_size(const Sizes& sizes) const;
  /// One pointer per argument of the program; scalar inputs are in host memory. Returns a CUDA error code or 0, and
  /// throws Error for the other statuses. Safe to call from several threads, each with its own workspace.
  int run(const std::vector<void*>& arguments, const Sizes& sizes, void* workspace, void* stream = nullptr,
          void* blas = nullptr) const;
  /// The same, with the sizes in the order of the program's symbols.
  int run(const std::vector<void*>& arguments, const std::vector<std::int64_t>& sizes, void* workspace, void* stream,
          void* blas) const;
  std::vector<std::int64_t> in_order(const Sizes& sizes) const;
  const Library& library() const { return library_; }

 private:
  using SizeFunction = std::size_t(const std::int64_t*);
  using RunFunction = int(void* const*, const std::int64_t*, void*, void*, void*);
  using ConnectFunction = void(void (*)(int, void* const*));

  void require_instructions() const;

  std::vector<std::string> symbols_;
  Library library_;
  SizeFunction* workspace_size_;
  RunFunction* run_;
  ConnectFunction* connect_;  // Null without foreign calls.
  OpenMpThreads threads_;
  std::string missing_instructions_;  // A set that the code may use and this CPU lacks.
};

}  // namespace sdfuse::core
