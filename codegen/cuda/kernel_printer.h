#pragma once

#include <set>
#include <string>
#include <vector>

#include "codegen/c/expressions.h"
#include "codegen/c/writer.h"
#include "codegen/cuda/host_values.h"
#include "codegen/cuda/index_printer.h"
#include "codegen/cuda/support.h"
#include "codegen/generate.h"
#include "passes/options.h"
#include "passes/schedule/cuda/kernel.h"

namespace sdfuse::core::cuda {

/// What the host needs in order to launch a kernel.
struct KernelCall {
  std::string name;  ///< Says what it computes, and ends in a digest of its text.
  std::vector<const Node*> members;
  BlockShape block = {1, 1, 1};
  std::int64_t shared_bytes = 0;
  std::vector<std::string> arguments;  ///< A pack's end in first_block_name(1), first_block_name(2), ...
  HostValues::Needs needs;
  /// If any of `arguments` is kNarrowFlag, it says that these hold and that all of `needs.divisors` are positive.
  std::vector<KernelIndices::Limit> limits;
};

inline constexpr std::string_view kNarrowFlag = "sdf_narrow";

/// A grid map, or a pack of them.
bool is_kernel(const Node& node);
/// The variable that holds the index of a member's first block.
std::string first_block_name(std::size_t member);
/// `sdf_values<double, 5>`
std::string host_array_type(const Container& array, SupportLibrary& support);

/// Prints the `__global__` functions of a program.
class KernelPrinter {
 public:
  KernelPrinter(const Program& program, const Options& options, std::string prefix, Identifiers& names,
                ExprPrinter& exprs, HostValues& host, SupportLibrary& support);

  /// Throws Error if the kernel has more parameters than a device takes.
  KernelCall print(const Node& kernel);
  const std::string& text() const { return out_.text(); }
  /// One for each call of print(), though equal kernels are defined once.
  const std::vector<GeneratedKernel>& printed() const { return printed_; }

 private:
  struct Parameter {
    std::string name;
    std::string declaration;
    std::int64_t size = 8;
    std::int64_t alignment = 8;
    bool is_index = false;  ///< It has the width of the kernel's indices.
  };

  std::vector<Parameter> parameters_of(const Node& kernel, const IndexPrinter& indices, const std::string& code,
                                       KernelCall& call);
  std::string lay_out(const Node& kernel, const std::vector<Parameter>& parameters, KernelCall& call);
  std::string code_of(const Node& kernel, const KernelCall& call, bool is_flat, IndexPrinter& indices);
  static std::string in_both_widths(const std::string& name, const std::vector<Parameter>& parameters,
                                    const std::string& start, const std::string& code);
  void print_dispatch(const KernelCall& call, bool is_flat, std::size_t first, std::size_t last, IndexPrinter& indices,
                      Writer& out);
  ExprPrinter::Override arithmetic_for(const Node& kernel, IndexPrinter& indices);

  const Options& options_;
  std::string prefix_;
  Identifiers& names_;
  ExprPrinter& exprs_;
  HostValues& host_;
  SupportLibrary& support_;
  Bounds bounds_;
  Writer out_;
  std::set<std::string> defined_;
  std::vector<GeneratedKernel> printed_;
};

}  // namespace sdfuse::core::cuda
