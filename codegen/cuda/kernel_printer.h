#pragma once

#include <set>
#include <string>
#include <vector>

#include "codegen/c/expressions.h"
#include "codegen/c/writer.h"
#include "codegen/cuda/index_range.h"
#include "codegen/cuda/support.h"
#include "codegen/generate.h"
#include "passes/options.h"
#include "passes/schedule/cuda/kernel.h"

namespace sdfuse::core::cuda {

/// What the host needs in order to launch a kernel.
struct KernelCall {
  std::string name;  ///< Ends in a digest of the kernel's text.
  std::vector<const Node*> members;
  BlockShape block = {1, 1, 1};
  std::int64_t shared_bytes = 0;
  std::vector<std::string> arguments;  ///< A pack's end in first_block_name(1), first_block_name(2), ...
};

/// A grid map, or a pack of them.
bool is_kernel(const Node& node);
/// The variable that holds the index of a member's first block.
std::string first_block_name(std::size_t member);
/// `sdf_values<double, 5>`
std::string host_array_type(const Container& array, SupportLibrary& support);

/// Prints the `__global__` functions of a program.
class KernelPrinter {
 public:
  KernelPrinter(const Program& program, FpMode fp, std::string prefix, Identifiers& names, ExprPrinter& exprs,
                SupportLibrary& support);

  /// Throws Error if the kernel has more parameters than a device takes.
  KernelCall print(const Node& kernel);
  const std::string& text() const { return out_.text(); }
  /// One for each call of print(), though equal kernels are defined once.
  const std::vector<GeneratedKernel>& printed() const { return printed_; }

 private:
  std::vector<std::string> parameters_of(const Node& kernel, KernelCall& call);
  void print_dispatch(const KernelCall& call, bool is_flat, std::size_t first, std::size_t last, Writer& out);
  ExprPrinter::Override arithmetic_for(const Node& kernel);

  FpMode fp_;
  std::string prefix_;
  Identifiers& names_;
  ExprPrinter& exprs_;
  SupportLibrary& support_;
  IndexRanges ranges_;
  Writer out_;
  std::set<std::string> defined_;
  std::vector<GeneratedKernel> printed_;
};

}  // namespace sdfuse::core::cuda
