#include "codegen/cuda/kernel_printer.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/captures.h"
#include "codegen/c/kernel.h"
#include "codegen/cuda/device_printer.h"
#include "codegen/digest.h"
#include "codegen/entry.h"
#include "graph/kinds.h"
#include "graph/traverse.h"
#include "passes/schedule/context.h"
#include "passes/schedule/cuda/memory.h"

namespace sdfuse::core::cuda {
namespace {

// Such an operation may end in a product that the compiler can see, and would contract with a following sum.
bool may_hide_product(const Expr& expr) {
  if (!is_float(expr.type())) return false;
  return is_math_function(expr.op()) || expr.is(Op::PowInt) || expr.is(Op::FloorDiv) || expr.is(Op::Mod) ||
         expr.is(Op::Fmod) || (expr.is(Op::Div) && expr.operand(1).is(Op::Constant));
}

}  // namespace

bool is_kernel(const Node& node) { return is_grid_map(node) || node.as<Pack>() != nullptr; }

std::string first_block_name(std::size_t member) { return fmt::format("sdf_m{}_first", member); }

std::string host_array_type(const Container& array, SupportLibrary& support) {
  support.use(Support::Values);
  return fmt::format("sdf_values<{}, {}>", c_type(array.type), constant_bytes(array).value_or(0) / size_of(array.type));
}

KernelPrinter::KernelPrinter(const Program& program, FpMode fp, std::string prefix, Identifiers& names,
                             ExprPrinter& exprs, SupportLibrary& support)
    : fp_(fp), prefix_(std::move(prefix)), names_(names), exprs_(exprs), support_(support), ranges_(program) {}

// nvcc contracts by default, but never an intrinsic that names its rounding.
ExprPrinter::Override KernelPrinter::arithmetic_for(const Node& kernel) {
  const bool guards_sums = any_node(kernel, [](const Node& node) {
    bool found = false;
    for_each_expr(node, [&](const Expr& expr, Use) { found = found || any_part(expr, may_hide_product); });
    return found;
  });
  return [this, guards_sums](const Expr& expr) -> std::optional<std::string> {
    if ((expr.is(Op::FloorDiv) || expr.is(Op::Mod)) && expr.type() == Type::I64) {
      const auto divisor = static_cast<std::uint64_t>(expr.operand(1).as_int().value_or(0));
      if ((divisor & (divisor - 1)) == 0 || !ranges_.is_small_count(expr.operand(0)) ||
          !ranges_.is_small_count(expr.operand(1))) {
        return std::nullopt;
      }
      return fmt::format("{}(unsigned({}) {} {})", exprs_.index_type(), exprs_.value(expr.operand(0)),
                         expr.is(Op::Mod) ? '%' : '/', divisor);
    }
    const bool is_guarded = expr.is(Op::Mul) || (guards_sums && (expr.is(Op::Add) || expr.is(Op::Sub)));
    if (fp_ == FpMode::Fast || !is_float(expr.type()) || !is_guarded) return std::nullopt;
    const std::string left = exprs_.value(expr.operand(0));
    return fmt::format("__{}{}_rn({}, {})", expr.type() == Type::F32 ? 'f' : 'd',
                       expr.is(Op::Mul) ? "mul" : (expr.is(Op::Add) ? "add" : "sub"), left,
                       exprs_.value(expr.operand(1)));
  };
}

std::vector<std::string> KernelPrinter::parameters_of(const Node& kernel, KernelCall& call) {
  // The compiler may keep what a restricted pointer loads across a barrier, though another thread changes it.
  const bool has_barrier = any_node(kernel, [](const Node& node) { return node.as<Barrier>() != nullptr; });
  const Captures captures = captures_of(kernel, extents_for_updates(kernel));
  std::vector<std::string> parameters;
  std::int64_t bytes = 0;
  const auto add = [&](const std::string& name, std::string declaration, std::int64_t size, std::int64_t alignment) {
    call.arguments.push_back(name);
    parameters.push_back(std::move(declaration));
    bytes = printed_.back().parameters.emplace_back(round_up(bytes, alignment), size).first + size;
  };
  for (const auto& [container, written] : captures.containers) {
    const std::string& name = names_[container->name];
    if (container->space == Space::Host) {
      const std::string type =
          container->is_scalar() ? std::string(c_type(container->type)) : host_array_type(*container, support_);
      add(name, type + " " + name, constant_bytes(*container).value_or(0), size_of(container->type));
    } else if (written && has_barrier) {
      add(name, fmt::format("{}* {}", c_type(container->type), name), 8, 8);
    } else {
      add(name, parameter_declaration(*container, names_, written), 8, 8);
    }
  }
  for (const std::string& variable : captures.variables) {
    add(names_[variable], fmt::format("{} {}", exprs_.index_type(), names_[variable]), 8, 8);
  }
  for (std::size_t member = 1; member < call.members.size(); ++member) {
    add(first_block_name(member), "unsigned " + first_block_name(member), 4, 4);
  }
  if (bytes > GpuLimits::kParameterBytes) {
    throw Error(kernel.origin.location, fmt::format("this kernel needs {} bytes of parameters, and CUDA allows {}",
                                                    bytes, GpuLimits::kParameterBytes));
  }
  return parameters;
}

// The branch depends on the block alone, so barriers in a member stay legal.
void KernelPrinter::print_dispatch(const KernelCall& call, bool is_flat, std::size_t first, std::size_t last,
                                   Writer& out) {
  if (first == last) {
    if (call.members.size() > 1) out.comment(describe_kernel(*call.members[first]));
    DevicePrinter(*call.members[first], is_flat, names_, exprs_, support_, out)
        .print(first == 0 ? "blockIdx.x" : "blockIdx.x - " + first_block_name(first));
    return;
  }
  const std::size_t middle = (first + last + 1) / 2;
  out.open(fmt::format("if (blockIdx.x < {})", first_block_name(middle)));
  print_dispatch(call, is_flat, first, middle - 1, out);
  out.reopen("else");
  print_dispatch(call, is_flat, middle, last, out);
  out.close();
}

KernelCall KernelPrinter::print(const Node& kernel) {
  KernelCall call;
  if (const auto* pack = kernel.as<Pack>()) {
    for (const NodePtr& member : pack->members.nodes) call.members.push_back(member.get());
  } else {
    call.members = {&kernel};
  }
  call.block = layout_of(*call.members.at(0)).block;
  bool is_flat = false;
  for (const Node* member : call.members) {
    const KernelLayout layout = layout_of(*member);
    is_flat = is_flat || layout.block != call.block;
    call.shared_bytes = std::max(call.shared_bytes, layout.shared_bytes);
  }
  if (is_flat) call.block = {thread_count(call.block), 1, 1};

  printed_.push_back({.node = &kernel, .threads = thread_count(call.block), .shared_bytes = call.shared_bytes});
  exprs_.set_index_type(ranges_.is_narrow(kernel) ? "int" : "int64_t");
  exprs_.set_override(arithmetic_for(kernel));
  Writer function;  // All that follows the name.
  function.open(joined(parameters_of(kernel, call)) + ")");
  print_dispatch(call, is_flat, 0, call.members.size() - 1, function);
  function.close();
  exprs_.set_override({});
  exprs_.set_index_type("int64_t");

  const std::string head = fmt::format("extern \"C\" __global__ void __launch_bounds__({})", thread_count(call.block));
  call.name = fmt::format("{}_{:.12}", prefix_, digest_of(head + function.text()));
  printed_.back().name = call.name;
  printed_.back().source = fmt::format("{} {}(\n    {}", head, call.name, function.text());
  if (defined_.insert(call.name).second) {
    out_.blank();
    out_.comment(describe_kernel(kernel));
    out_.append(printed_.back().source);
  }
  return call;
}

}  // namespace sdfuse::core::cuda
