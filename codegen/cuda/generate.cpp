#include "codegen/cuda/generate.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "codegen/c/named_sizes.h"
#include "codegen/c/statements.h"
#include "codegen/cuda/kernel_printer.h"
#include "codegen/entry.h"
#include "graph/kinds.h"
#include "graph/traverse.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core {
namespace cuda {
namespace {

constexpr std::string_view kRuntimeCompilerTypes = R"(#else  // NVRTC has no headers, and compiles only the kernels.
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
#define __builtin_nan(payload) __longlong_as_double(0x7ff8000000000000)
#define __builtin_nanf(payload) __int_as_float(0x7fc00000)
#define __builtin_huge_val() __longlong_as_double(0x7ff0000000000000)
#define __builtin_huge_valf() __int_as_float(0x7f800000)
#endif
)";

// A count of blocks or a bound of indices that is no longer than `(N + 255) // 256` stands where it is used.
constexpr int kLongestUnnamed = 5;

/// Prints the entry's body: control flow, the host's own statements, launches, transfers and library calls.
class HostPrinter : public StatementPrinter {
 public:
  HostPrinter(const Program& program, FpMode fp, Identifiers& names, ExprPrinter& exprs, Writer& out,
              SupportLibrary& support, HostValues& values)
      : StatementPrinter(program.body, names, exprs, out), fp_(fp), support_(support), values_(values) {}

  /// Prints the kernels, and defines the sizes that their launches need.
  void prepare(const Body& body, KernelPrinter& kernels) {
    for (const NodePtr& node : body.nodes) {
      if (!is_kernel(*node)) {
        for (const Body* inner : bodies_of(*node)) prepare(*inner, kernels);
        continue;
      }
      std::vector<Expr> counts;
      for_each_node(*node, [&](const Node& part) {
        if (!is_grid_map(part) || trip_count(*part.as<Loop>()).size() <= kLongestUnnamed) return;
        values_.name_of(counts.emplace_back(trip_count(*part.as<Loop>())), stem_of(part.as<Loop>()->index) + "_count");
      });
      KernelCall& call = calls_.emplace_back(kernels.print(*node));
      call.needs.values.insert(call.needs.values.end(), counts.begin(), counts.end());
      for (const KernelIndices::Limit& limit : call.limits) {
        std::ranges::copy_if(limit.factors, std::back_inserter(call.needs.values),
                             [](const Expr& factor) { return factor.size() > kLongestUnnamed; });
      }
      // Parts come before what holds them.
      std::ranges::stable_sort(call.needs.values, {}, &Expr::size);
      values_.define_sizes(call.needs, out());
    }
  }

  void print_node(const Node& node) override {
    if (!is_kernel(node)) return StatementPrinter::print_node(node);
    print_launch(calls_.front());
    calls_.pop_front();
  }

  int launch_sites() const { return launch_sites_; }

 private:
  void print_declaration(const Container& local) override {
    if (local.space != Space::Host || local.is_scalar()) return StatementPrinter::print_declaration(local);
    out().line(fmt::format("{} {}{{}};", host_array_type(local, support_), names()[local.name]));
  }

  void print_checked(const std::string& call) {
    out().line(fmt::format("if (const cudaError_t status = {}) return status;", call));
    ++launch_sites_;
  }

  std::string blocks_of(const Node& member) {
    const std::vector<const Loop*> grid = layout_of(member).grid;
    std::string blocks = exprs().index(trip_count(*grid[0]));
    if (grid.size() == 1) return fmt::format("sdf_blocks({})", blocks);
    for (std::size_t d = 1; d < grid.size(); ++d) {
      blocks = fmt::format("sdf_blocks({}, {})", blocks, exprs().index(trip_count(*grid[d])));
    }
    return blocks;
  }

  std::string fit_of(const KernelCall& call) {
    std::vector<std::string> bounds;
    for (const auto& [factors, weight] : call.limits) {
      std::string& bound = bounds.emplace_back(fmt::format("{:.1f}", weight));
      for (const Expr& factor : factors) {
        const std::string text = exprs().index(factor);
        bound += text.find(' ') == std::string::npos ? " * " + text : " * (" + text + ")";
      }
    }
    std::vector<std::string> tests;
    if (!bounds.empty()) {
      support_.use(Support::Fits);
      tests.push_back(fmt::format("sdf_fit({{{}}})", joined(bounds)));
    }
    for (const Expr& divisor : call.needs.divisors) tests.push_back(values_.inverse_of(divisor) + " != 0");
    return tests.empty() ? "true" : joined(tests, " && ");
  }

  void print_launch(const KernelCall& call) {
    support_.use(Support::Launch);
    const bool chooses_width = std::ranges::count(call.arguments, kNarrowFlag) > 0;
    const bool has_scope = call.members.size() > 1 || chooses_width || values_.lacks(call.needs);
    if (has_scope) out().open("");
    values_.define_locally(call.needs, out());
    if (chooses_width) out().line(fmt::format("const bool {} = {};", kNarrowFlag, fit_of(call)));
    std::string blocks = blocks_of(*call.members[0]);
    for (std::size_t member = 1; member < call.members.size(); ++member) {
      out().line(fmt::format("const int64_t {} = {};", first_block_name(member), blocks));
      blocks = first_block_name(member) + " + " + blocks_of(*call.members[member]);
    }
    std::vector<std::string> arguments = {call.name, blocks,
                                          fmt::format("{{{}, {}, {}}}", call.block[0], call.block[1], call.block[2]),
                                          std::to_string(call.shared_bytes), "stream"};
    arguments.insert(arguments.end(), call.arguments.begin(), call.arguments.end());
    print_checked(fmt::format("sdf_launch({})", joined(arguments)));
    values_.end_scope();
    if (has_scope) out().close();
  }

  void print_transfer(const Transfer& transfer) override {
    support_.use(Support::Fetch);
    print_checked(
        fmt::format("sdf_fetch({}, {}, stream)", exprs().address(transfer.target), exprs().address(transfer.source)));
  }

  // The callee may use the arrays in any way, so all earlier work must be done.
  void print_call(const Call& call) override {
    print_checked("cudaStreamSynchronize(static_cast<cudaStream_t>(stream))");
    StatementPrinter::print_call(call);
  }

  static bool is_by_rows(const MatrixView& view) {
    return strides_of(*view.origin.container()).at(view.column_dim).as_int() == 1;
  }

  std::string matrix(const MatrixView& view, const MatrixView& result) {
    const Expr stride = strides_of(*view.origin.container()).at(is_by_rows(view) ? view.row_dim : view.column_dim);
    return fmt::format("{{{}, {}, CUBLAS_OP_{}}}", exprs().address(view.origin), exprs().index(stride),
                       is_by_rows(view) == is_by_rows(result) ? 'N' : 'T');
  }

  // cuBLAS stores by columns, so a result that is stored by rows is computed as its transpose, b' @ a'.
  void print_matmul(const MatMul& product) override {
    support_.use(Support::Gemm);
    const Type type = product.c.origin.type();
    const bool swaps = is_by_rows(product.c);
    const std::vector<std::string> arguments = {type == Type::F32 ? "cublasSgemm" : "cublasDgemm",
                                                "blas",
                                                "stream",
                                                exprs().index(swaps ? product.columns : product.rows),
                                                exprs().index(swaps ? product.rows : product.columns),
                                                exprs().index(product.depth),
                                                matrix(swaps ? product.b : product.a, product.c),
                                                matrix(swaps ? product.a : product.b, product.c),
                                                matrix(product.c, product.c)};
    out().line(fmt::format("if (!sdf_gemm<{}, {}>({})) return {};", c_type(type), fp_ == FpMode::Fast,
                           joined(arguments), kStatusLibraryFailed));
    ++launch_sites_;
  }

  FpMode fp_;
  SupportLibrary& support_;
  HostValues& values_;
  std::deque<KernelCall> calls_;  // Those still to print, in their order.
  int launch_sites_ = 0;
};

std::vector<std::string> compiler_flags(const Options& options) {
  std::vector<std::string> flags = {"-arch=" + options.arch, "-std=c++17", "-O2"};
  if (options.fp != FpMode::Fast) flags.emplace_back("-Xcompiler=-ffp-contract=off");
  if (options.cpu != "native") flags.push_back("-Xcompiler=-march=" + options.cpu);
  flags.insert(flags.end(), options.flags.begin(), options.flags.end());
  return flags;
}

void print_includes(Writer& out, bool uses_blas) {
  out.directive("#ifndef __CUDACC_RTC__");
  if (uses_blas) out.directive("#include <cublas_v2.h>");
  out.append("#include <cuda_runtime.h>\n#include <stddef.h>\n#include <stdint.h>\n");
  out.append(kRuntimeCompilerTypes);
}

}  // namespace
}  // namespace cuda

GeneratedCode generate_cuda(const Program& scheduled, const Options& options) {
  Identifiers names(scheduled);
  ExprPrinter exprs(names);
  const Entry entry(scheduled, names, Device::Cuda);
  cuda::SupportLibrary support;
  Writer functions;
  entry.print_workspace_size(functions, exprs);
  entry.open_run(functions, exprs);
  Writer already_printed;
  const NamedSizes of_workspace(slot_bytes(scheduled, thread_capacity()), exprs, already_printed);
  cuda::HostValues values(scheduled, names, exprs, support);
  cuda::KernelPrinter kernels(scheduled, options, "sdf_" + entry.name(), names, exprs, values, support);
  cuda::HostPrinter host(scheduled, options.fp, names, exprs, functions, support, values);
  host.prepare(scheduled.body, kernels);
  functions.blank();
  host.print_body(scheduled.body);
  functions.line(fmt::format("return {};", kStatusDone));
  functions.close();

  GeneratedCode code{.source_name = entry.name() + ".cu",
                     .header_name = entry.name() + ".h",
                     .header = entry.header(),
                     .flags = cuda::compiler_flags(options),
                     .kernels = host.launch_sites(),
                     .functions = kernels.printed()};
  const bool uses_blas = has_matmul(scheduled);
  if (uses_blas) code.libraries = {"-lcublas"};

  Writer source;
  entry.print_banner(source, code);
  cuda::print_includes(source, uses_blas);
  source.append(support.device_text());
  source.append("\n#ifndef __CUDACC_RTC__" + support.host_text() + "\n#endif\n");
  entry.print_prelude(source, exprs);
  source.append(support.index_text());
  source.append(kernels.text());
  source.append("\n#ifndef __CUDACC_RTC__\n" + functions.text() + "#endif\n");
  code.source = source.text();
  return code;
}

}  // namespace sdfuse::core
