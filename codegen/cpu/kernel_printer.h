#pragma once

#include "codegen/c/statements.h"
#include "codegen/cpu/math.h"
#include "codegen/generate.h"
#include "passes/schedule/cpu/traffic.h"

namespace sdfuse::core {

/// Prints a kernel as a function. If the kernel is parallel, every thread of a team calls it.
class CpuKernelPrinter : public StatementPrinter {
 public:
  CpuKernelPrinter(const Body& scope, Identifiers& names, ExprPrinter& exprs, CpuMath& math, Writer& out)
      : StatementPrinter(scope, names, exprs, out), math_(math) {}

  /// Defines the function, and returns the call to it.
  std::string print_function(const Node& kernel, KernelTraffic traffic);
  const std::vector<GeneratedKernel>& printed() const { return printed_; }
  bool prefetches() const { return prefetches_; }
  bool uses_vectors() const { return uses_vectors_; }
  bool streams() const { return streams_; }
  bool counts_threads() const { return counts_threads_; }

 private:
  void print_declaration(const Container& local) override;
  bool can_declare_late(const Container& /*local*/) const override { return true; }
  void print_tasklet(const Tasklet& tasklet) override;
  void print_loop(const Loop& loop) override;
  void print_pack(const Pack& pack) override;
  void print_prefix_sum(const Loop& loop);
  void print_grid(const Loop& outermost);
  void print_loop_body(const Loop& loop);
  void print_vectors(const Loop& loop, const std::string& begin, const std::string& end,
                     std::vector<Prefetch> prefetches);
  void print_in_parts(const Loop& loop, const LoopTraffic& traffic);
  void print_prefetches(const std::vector<Prefetch>& prefetches, std::int64_t count);
  std::string as_byte(const Expr& flag, bool is_written);

  CpuMath& math_;
  std::vector<GeneratedKernel> printed_;
  KernelTraffic traffic_;
  std::unordered_map<const Tasklet*, std::string> streamed_targets_;
  bool in_grid_ = false;
  bool prefetches_ = false;
  bool streams_ = false;
  bool uses_vectors_ = false;
  bool counts_threads_ = false;
};

}  // namespace sdfuse::core
