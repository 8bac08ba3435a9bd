#include "codegen/cuda/kernel_printer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "analysis/captures.h"
#include "analysis/estimate/prices.h"
#include "codegen/c/kernel.h"
#include "codegen/cuda/device_printer.h"
#include "codegen/cuda/launch/register_cap.h"
#include "codegen/digest.h"
#include "codegen/entry.h"
#include "graph/kinds.h"
#include "graph/traverse.h"
#include "passes/schedule/context.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

// Such an operation may end in a product that the compiler can see, and would contract with a following sum.
bool may_hide_product(const Expr& expr) {
  if (!is_float(expr.type())) return false;
  return is_math_function(expr.op()) || expr.is(Op::PowInt) || expr.is(Op::FloorDiv) || expr.is(Op::Mod) ||
         expr.is(Op::Fmod) || (expr.is(Op::Div) && expr.operand(1).is(Op::Constant));
}

std::set<std::string_view> identifiers_in(std::string_view code) {
  std::set<std::string_view> found;
  std::size_t start = 0;
  for (std::size_t at = 0; at <= code.size(); ++at) {
    if (at < code.size() && (std::isalnum(static_cast<unsigned char>(code[at])) != 0 || code[at] == '_')) continue;
    if (at > start) found.insert(code.substr(start, at - start));
    start = at + 1;
  }
  return found;
}

// Its first results, arguments before transients, as far as a profiler's column shows them.
std::string subject_of(const Node& kernel) {
  constexpr std::size_t kLongest = 40;
  std::vector<Captures::Storage> used = captures_of(kernel).containers;
  std::erase_if(used, [](const Captures::Storage& storage) { return !storage.written; });
  std::ranges::stable_partition(used,
                                [](const Captures::Storage& storage) { return storage.container->is_argument(); });
  std::string subject;
  for (const Captures::Storage& storage : used) {
    const std::string name = sanitized(storage.container->name);
    if (!subject.empty() && subject.size() + name.size() >= kLongest) break;
    subject += "_" + name;
  }
  return sanitized(subject.empty() ? "nothing" : subject.substr(0, kLongest));
}

}  // namespace

bool is_kernel(const Node& node) { return is_grid_map(node) || node.as<Pack>() != nullptr; }

std::string first_block_name(std::size_t member) { return fmt::format("sdf_m{}_first", member); }

std::string host_array_type(const Container& array, SupportLibrary& support) {
  support.use(Support::Values);
  return fmt::format("sdf_values<{}, {}>", c_type(array.type), constant_bytes(array).value_or(0) / size_of(array.type));
}

KernelPrinter::KernelPrinter(const Program& program, const Options& options, std::string prefix, Identifiers& names,
                             ExprPrinter& exprs, HostValues& host, SupportLibrary& support)
    : options_(options),
      prefix_(std::move(prefix)),
      names_(names),
      exprs_(exprs),
      host_(host),
      support_(support),
      bounds_(program) {}

// nvcc contracts by default, but never an intrinsic that names its rounding.
ExprPrinter::Override KernelPrinter::arithmetic_for(const Node& kernel, IndexPrinter& indices) {
  const bool guards_sums = any_node(kernel, [](const Node& node) {
    bool found = false;
    for_each_expr(node, [&](const Expr& expr, Use) { found = found || any_part(expr, may_hide_product); });
    return found;
  });
  return [this, guards_sums, &indices](const Expr& expr) -> std::optional<std::string> {
    if (auto text = indices.print(expr)) return text;
    const bool is_guarded = expr.is(Op::Mul) || (guards_sums && (expr.is(Op::Add) || expr.is(Op::Sub)));
    if (options_.fp == FpMode::Fast || !is_float(expr.type()) || !is_guarded) return std::nullopt;
    const std::string left = exprs_.value(expr.operand(0));
    return fmt::format("__{}{}_rn({}, {})", expr.type() == Type::F32 ? 'f' : 'd',
                       expr.is(Op::Mul) ? "mul" : (expr.is(Op::Add) ? "add" : "sub"), left,
                       exprs_.value(expr.operand(1)));
  };
}

// Integers that only the host's values need are left out, so `code` must have been printed.
std::vector<KernelPrinter::Parameter> KernelPrinter::parameters_of(const Node& kernel, const IndexPrinter& indices,
                                                                   const std::string& code, KernelCall& call) {
  // The compiler may keep what a restricted pointer loads across a barrier, though another thread changes it.
  const bool has_barrier = any_node(kernel, [](const Node& node) { return node.as<Barrier>() != nullptr; });
  const Captures captures = captures_of(kernel, extents_for_updates(kernel));
  const std::set<std::string_view> used = identifiers_in(code);
  const KernelIndices& plan = indices.indices();
  std::vector<Parameter> parameters;
  const auto add_integer = [&](const std::string& name, bool is_index) {
    if (!used.contains(name)) return false;
    const bool is_narrow = is_index && indices.width() == IndexPrinter::Width::Narrow;
    parameters.push_back(
        {name, (is_narrow ? "int " : "int64_t ") + name, is_narrow ? 4 : 8, is_narrow ? 4 : 8, is_index});
    return true;
  };
  for (const auto& [container, written] : captures.containers) {
    const std::string& name = names_[container->name];
    if (container->space != Space::Host) {
      parameters.push_back({name, written && has_barrier ? fmt::format("{}* {}", c_type(container->type), name)
                                                         : parameter_declaration(*container, names_, written)});
    } else if (container->is_scalar() && container->type == Type::I64) {
      add_integer(name, plan.leaves().contains(container->name));
    } else {
      const std::string type =
          container->is_scalar() ? std::string(c_type(container->type)) : host_array_type(*container, support_);
      parameters.push_back({name, type + " " + name, constant_bytes(*container).value_or(0), size_of(container->type)});
    }
  }
  for (const std::string& variable : captures.variables)
    add_integer(names_[variable], plan.leaves().contains(variable));
  for (const auto& [value, role] : plan.values()) {
    if (add_integer(host_.name_of(value, role), true)) call.needs.values.push_back(value);
  }
  for (const auto& [divisor, role] : plan.divisors()) {
    const std::string& name = host_.inverse_of(divisor);
    if (!used.contains(name)) continue;
    parameters.push_back({name, "uint64_t " + name});
    call.needs.divisors.push_back(divisor);
  }
  if (indices.width() == IndexPrinter::Width::Chosen) {
    parameters.push_back({std::string(kNarrowFlag), fmt::format("bool {}", kNarrowFlag), 1, 1});
    call.limits = plan.limits();
  }
  for (std::size_t member = 1; member < call.members.size(); ++member) {
    parameters.push_back({first_block_name(member), "unsigned " + first_block_name(member), 4, 4});
  }
  return parameters;
}

std::string KernelPrinter::lay_out(const Node& kernel, const std::vector<Parameter>& parameters, KernelCall& call) {
  std::vector<std::string> declarations;
  std::int64_t bytes = 0;
  for (const Parameter& parameter : parameters) {
    call.arguments.push_back(parameter.name);
    declarations.push_back(parameter.declaration);
    bytes = printed_.back().parameters.emplace_back(round_up(bytes, parameter.alignment), parameter.size).first +
            parameter.size;
  }
  if (bytes > GpuLimits::kParameterBytes) {
    throw Error(kernel.origin.location, fmt::format("this kernel needs {} bytes of parameters, and CUDA allows {}",
                                                    bytes, GpuLimits::kParameterBytes));
  }
  return joined(declarations);
}

// The branch depends on the block alone, so barriers in a member stay legal.
void KernelPrinter::print_dispatch(const KernelCall& call, bool is_flat, std::size_t first, std::size_t last,
                                   IndexPrinter& indices, Writer& out) {
  if (first == last) {
    if (call.members.size() > 1) out.comment(describe_kernel(*call.members[first]));
    DevicePrinter(*call.members[first], is_flat, names_, exprs_, indices, support_, out)
        .print(first == 0 ? "blockIdx.x" : "blockIdx.x - " + first_block_name(first));
    return;
  }
  const std::size_t middle = (first + last + 1) / 2;
  out.open(fmt::format("if (blockIdx.x < {})", first_block_name(middle)));
  print_dispatch(call, is_flat, first, middle - 1, indices, out);
  out.reopen("else");
  print_dispatch(call, is_flat, middle, last, indices, out);
  out.close();
}

// Indented as the body of a function.
std::string KernelPrinter::code_of(const Node& kernel, const KernelCall& call, bool is_flat, IndexPrinter& indices) {
  const ExprPrinter::Override on_host = exprs_.current_override();
  exprs_.set_override(arithmetic_for(kernel, indices));
  Writer out;
  out.open("");
  const std::size_t start = out.text().size();
  print_dispatch(call, is_flat, 0, call.members.size() - 1, indices, out);
  exprs_.set_override(on_host);
  return out.text().substr(start);
}

// NVRTC takes no generic lambda without a flag, so the code is a template beside the kernel.
std::string KernelPrinter::in_both_widths(const std::string& name, const std::vector<Parameter>& parameters,
                                          const std::string& start, const std::string& code) {
  std::vector<std::string> declarations;
  std::vector<std::string> arguments;
  for (const Parameter& parameter : parameters) {
    if (parameter.name == kNarrowFlag) continue;
    declarations.push_back(parameter.is_index ? "sdf_index " + parameter.name : parameter.declaration);
    arguments.push_back(parameter.name);
  }
  Writer out;
  out.append(fmt::format("template <typename sdf_index>\nstatic __forceinline__ __device__ void {}_code(\n    ", name));
  out.open(joined(declarations) + ")");
  out.append(code + "}\n\n" + start);
  out.line(fmt::format("if ({}) return {}_code<int>({});", kNarrowFlag, name, joined(arguments)));
  out.line(fmt::format("{}_code<int64_t>({});", name, joined(arguments)));
  out.close();
  return out.text();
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
  const bool may_choose = options_.optimize && code_size(kernel) <= tuning::kLargestKernelInTwoWidths;
  IndexPrinter indices(kernel, bounds_, may_choose, names_, exprs_, host_, support_);
  const std::string code = code_of(kernel, call, is_flat, indices);
  const std::vector<Parameter> parameters = parameters_of(kernel, indices, code, call);
  const std::string head = fmt::format("extern \"C\" __global__ void __launch_bounds__({})",
                                       launch_bounds(options_, kernel, thread_count(call.block)));
  Writer signature;  // What follows the name.
  signature.open(lay_out(kernel, parameters, call) + ")");
  call.name = fmt::format("{}_{}_{:.12}", prefix_, subject_of(kernel), digest_of(head + signature.text() + code));
  printed_.back().name = call.name;
  const std::string start = fmt::format("{} {}(\n    {}", head, call.name, signature.text());
  printed_.back().source = indices.width() == IndexPrinter::Width::Chosen
                               ? in_both_widths(call.name, parameters, start, code)
                               : start + code + "}\n";
  if (defined_.insert(call.name).second) {
    out_.blank();
    out_.comment(describe_kernel(kernel));
    out_.append(printed_.back().source);
  }
  return call;
}

}  // namespace sdfuse::core::cuda
