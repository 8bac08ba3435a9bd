#pragma once

#include <string>
#include <vector>

#include "codegen/c/expressions.h"
#include "codegen/c/writer.h"
#include "codegen/generate.h"
#include "passes/options.h"

// The two C functions of a generated file:
//
//   size_t NAME_workspace_size(int64_t SYMBOL, ...);
//   int NAME_run(ARGUMENT, ..., int64_t SYMBOL, ..., void* workspace [, void* stream [, void* blas]]);
//
// A scalar input is passed by value, any other argument by pointer. Only CUDA takes a stream, and a cuBLAS handle if
// the program has a matrix product.
namespace sdfuse::core {

// What NAME_run returns. A positive status is a CUDA error code.
constexpr int kStatusDone = 0;
constexpr int kStatusBadSizes = -1;       ///< The sizes break an assumption, or give an argument a negative extent.
constexpr int kStatusBadWorkspace = -2;   ///< A workspace is needed, but it is null or not aligned to 16 bytes.
constexpr int kStatusLibraryFailed = -3;  ///< BLAS failed, or cannot take the sizes.

/// What GCC and Clang need to keep the promise of a floating-point mode.
std::vector<std::string> floating_point_flags(FpMode mode);

/// The assumptions, and that no argument has a negative extent.
std::vector<Expr> size_conditions(const Program& program);

bool has_matmul(const Program& program);

/// `const double* __restrict__ a`, or `double rate` for a container that is no pointer.
std::string parameter_declaration(const Container& container, const Identifiers& names, bool written);

class Entry {
 public:
  /// Both must outlive the entry.
  Entry(const Program& scheduled, const Identifiers& names, Device device);

  /// NAME, which is also the stem of the file names.
  const std::string& name() const { return name_; }
  /// The whole C header.
  std::string header() const;

  /// The comment that opens the source, with the flags to compile and link it.
  void print_banner(Writer& out, const GeneratedCode& code) const;
  /// What follows the includes: settings for warnings and macros, foreign functions, and the helpers in use.
  /// Call it after all expressions are printed, and put its text before them.
  void print_prelude(Writer& out, ExprPrinter& exprs) const;
  /// Defines NAME_workspace_size.
  void print_workspace_size(Writer& out, ExprPrinter& exprs) const;
  /// Opens the definition of NAME_run, checks the sizes and the workspace, and declares each slot_name().
  /// The caller prints the body and `return 0;`, and closes it.
  void open_run(Writer& out, ExprPrinter& exprs) const;

  /// For a loader that learns the signature at run time, two functions to append to the source:
  ///   size_t sdf_workspace_size(const int64_t* sizes);
  ///   int sdf_run(void* const* arguments, const int64_t* sizes, void* workspace, void* stream, void* blas);
  /// Scalar inputs too are passed by (host) pointer.
  std::string uniform_wrappers() const;

 private:
  enum class Part : std::uint8_t { Header, Source };

  std::string parameter(const std::string& type, const std::string& name, Part part) const;
  std::string size_signature(Part part) const;
  std::string run_signature(Part part) const;

  const Program& program_;
  const Identifiers& names_;
  Device device_;
  std::string name_;
};

}  // namespace sdfuse::core
