#include "codegen/cpu/generate.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/estimate/estimate.h"
#include "codegen/cpu/kernel_printer.h"
#include "codegen/cpu/support.h"
#include "codegen/cpu/vector_support.h"
#include "codegen/entry.h"
#include "graph/kinds.h"
#include "graph/traverse.h"
#include "passes/schedule/cpu/kernels.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core {
namespace {

/// Prints the entry's body: control flow, scalar statements, and calls of kernels and libraries.
class HostPrinter : public StatementPrinter {
 public:
  HostPrinter(const Program& program, const Options& options, Identifiers& names, ExprPrinter& exprs, Writer& out,
              CpuKernelPrinter& kernels)
      : StatementPrinter(program.body, names, exprs, out),
        program_(program),
        estimate_(program, options.hints),
        options_(options),
        kernels_(kernels) {}

  void print_node(const Node& node) override {
    if (!is_kernel(node)) {
      const Body* outer = std::exchange(steps_, is_loop(node) ? bodies_of(node).front() : nullptr);
      StatementPrinter::print_node(node);
      steps_ = outer;
      return;
    }
    const std::string call = kernels_.print_function(node, plan_traffic(node, estimate_, options_));
    if (!is_parallel(node)) return out().line(call);
    const Expr worthwhile = steps_ != nullptr ? is_worth_threads_in(*steps_, node) : is_worth_threads(node);
    if (worthwhile.is_true()) return print_region(node, "", call);
    // Even a region of one thread takes half a microsecond. Without one, the host's own team would share the loop.
    const std::string condition = exprs().value(worthwhile);
    out().open(fmt::format("if (const bool sdf_is_large = {}; sdf_is_large || omp_in_parallel())", condition));
    print_region(node, " if (sdf_is_large)", call);
    out().reopen("else");
    out().line(call);
    out().close();
    uses_openmp_header_ = true;
  }

  bool uses_openmp_header() const { return uses_openmp_header_ || asks_about_threads_; }
  bool asks_about_threads() const { return asks_about_threads_; }

 private:
  bool can_declare_late(const Container& /*local*/) const override { return true; }

  void print_region(const Node& kernel, const std::string& clause, const std::string& call) {
    std::string directive = "#pragma omp parallel" + clause;
    if (const auto* grid = kernel.as<Loop>(); grid != nullptr && grid->mapping.width > 0) {
      directive +=
          fmt::format(" num_threads({}<int64_t>(omp_get_max_threads(), {}))", exprs().helpers().use(Helper::Min),
                      exprs().index(worker_count(*grid, program_, thread_capacity())));
      asks_about_threads_ = true;
    }
    out().directive(directive);
    out().line(call);
  }

  std::string matrix(const MatrixView& view) {
    const std::vector<Expr> strides = strides_of(*view.origin.container());
    const auto stride = [&](int dimension) { return exprs().index(strides[static_cast<std::size_t>(dimension)]); };
    return fmt::format("{{{}, {}, {}}}", exprs().address(view.origin), stride(view.row_dim), stride(view.column_dim));
  }

  void print_matmul(const MatMul& product) override {
    const Type type = product.c.origin.type();
    const std::vector<std::string> arguments{type == Type::F32 ? "cblas_sgemm" : "cblas_dgemm",
                                             exprs().index(product.rows),
                                             exprs().index(product.columns),
                                             exprs().index(product.depth),
                                             matrix(product.a),
                                             matrix(product.b),
                                             matrix(product.c)};
    out().line(fmt::format("sdf_matmul<{}>({});", c_type(type), joined(arguments)));
  }

  const Program& program_;
  Estimate estimate_;
  const Options& options_;
  CpuKernelPrinter& kernels_;
  const Body* steps_ = nullptr;  ///< The body being printed, if it is a loop's.
  bool asks_about_threads_ = false;
  bool uses_openmp_header_ = false;
};

void print_compiler_settings(Writer& out) {
  out.comment("GCC would otherwise put back the branches that were taken out of vector loops,");
  out.comment("and turn short copies into calls of memcpy, whose speed depends on their addresses.");
  out.append(R"(#ifndef __clang__
#pragma GCC optimize("no-thread-jumps", "no-tree-sink", "no-tree-pre", "no-tree-loop-distribute-patterns")
#endif
)");
  out.blank();
}

std::vector<std::string> compiler_flags(const Options& options) {
  const FpMode mode = options.fp;
  std::vector<std::string> flags{"-std=c++17", "-O3", "-march=" + options.cpu, "-fopenmp"};
  for (std::string& flag : floating_point_flags(mode)) flags.push_back(std::move(flag));
  // In vector loops GCC takes a square root for the power 0.5, which is wrong for -0 and minus infinity.
  if (mode != FpMode::Exact) flags.insert(flags.end(), {"-fno-builtin-pow", "-fno-builtin-powf"});
  flags.insert(flags.end(), options.flags.begin(), options.flags.end());
  return flags;
}

}  // namespace

GeneratedCode generate_cpu(const Program& scheduled, const Options& options) {
  Identifiers names(scheduled);
  ExprPrinter exprs(names);
  const Entry entry(scheduled, names, Device::Cpu);
  Writer kernels;
  Writer functions;
  CpuMath math(options.fp);
  exprs.set_math_printer([&](const Expr& call) { return math.print_call(call, exprs); });
  CpuKernelPrinter kernel_printer(scheduled.body, names, exprs, math, kernels);
  HostPrinter host(scheduled, options, names, exprs, functions, kernel_printer);
  entry.print_workspace_size(functions, exprs);
  entry.open_run(functions, exprs);
  host.print_body(scheduled.body);
  functions.line(fmt::format("return {};", kStatusDone));
  functions.close();

  GeneratedCode code{.source_name = entry.name() + ".cpp",
                     .header_name = entry.name() + ".h",
                     .header = entry.header(),
                     .flags = compiler_flags(options),
                     .libraries = {"-fopenmp", "-lm"},
                     .kernels = launch_sites(scheduled.body),
                     .functions = kernel_printer.printed()};
  const bool uses_blas = has_matmul(scheduled);
  if (uses_blas) code.libraries.insert(code.libraries.end(), options.blas.begin(), options.blas.end());

  Writer source;
  entry.print_banner(source, code);
  if (uses_blas) source.append(kBlasInclude);
  if (host.uses_openmp_header() || kernel_printer.counts_threads()) source.directive("#include <omp.h>");
  source.append("#include <stddef.h>\n#include <stdint.h>\n\n");
  print_compiler_settings(source);
  if (kernel_printer.uses_vectors()) source.append(kVectorSupport);
  math.declare(exprs, source);
  if (uses_blas) source.append(kMatMulSupport);
  if (host.asks_about_threads()) source.append(kThreadSupport);
  entry.print_prelude(source, exprs);
  if (kernel_printer.prefetches()) source.append(kPrefetchSupport);
  if (kernel_printer.streams()) source.append(kStreamSupport);
  source.append(kernels.text());
  source.blank();
  source.append(functions.text());
  code.source = source.text();
  // Last, so that its macros and declarations leave the generated code alone.
  if (options.allow_foreign_source && !scheduled.foreign.empty()) code.source += "\n" + scheduled.foreign.text();
  return code;
}

}  // namespace sdfuse::core
