#include <fmt/core.h>

#include <algorithm>

#include "api/choices.h"
#include "api/internals.h"
#include "io/text/expr_parser.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/resources.h"
#include "sdfuse/sdfuse.h"

namespace sdfuse {
namespace {

core::FpMode to_core(FpMode mode) {
  switch (mode) {
    case FpMode::Exact: return core::FpMode::Exact;
    case FpMode::Fast: return core::FpMode::Fast;
    case FpMode::Precise: break;
  }
  return core::FpMode::Precise;
}

std::optional<std::string> ask(const std::function<bool(const Proposal&)>& veto, const core::Remark& remark) {
  Proposal proposal{.rule = std::string(name_of(remark.rule)), .message = remark.message, .bytes = remark.bytes};
  for (const core::Origin& node : remark.nodes) proposal.nodes.push_back(node.id);
  return veto(proposal) ? std::optional("the host forbids it") : std::nullopt;
}

core::Expr parse_condition(const std::string& text, const core::Program& program) {
  const auto symbol = [&](const std::string& name, const std::vector<core::Expr>& subscripts) {
    const bool is_known = subscripts.empty() && std::ranges::count(program.symbols, name) > 0;
    return is_known ? std::optional(core::Operand{core::Expr::variable(name)}) : std::nullopt;
  };
  const core::Expr condition = parse_expr(text, core::NameResolver{symbol});
  if (condition.type() != core::Type::Bool) throw core::Error(fmt::format("the assumption '{}' is no condition", text));
  return condition;
}

// They are quoted in a comment of the generated source, which a line break would end.
void check_build_words(std::string_view option, const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    if (word.empty()) throw Error(fmt::format("the option '{}' has an empty word", option));
    if (std::ranges::any_of(word, [](unsigned char letter) { return letter < ' '; })) {
      throw Error(fmt::format("the option '{}' holds a line break or another control character", option));
    }
  }
}

// Below the least, a multiprocessor's threads run out before its registers do.
void check_register_cap(std::optional<int> cap) {
  constexpr int kLeast = 32;
  if (!cap || (*cap >= kLeast && *cap <= core::GpuLimits::kRegistersPerThread)) return;
  throw Error(fmt::format("the cap on registers is {}, but must be from {} to {}", *cap, kLeast,
                          core::GpuLimits::kRegistersPerThread));
}

void set_cache_sizes(const std::array<std::int64_t, 2>& sizes, core::Options& options) {
  constexpr std::int64_t kLeast = 16 << 10;
  constexpr std::int64_t kMost = std::int64_t{1} << 36;
  const auto [core, last] = sizes;
  if (core < kLeast || last < core || last > kMost) {
    throw Error(fmt::format("the caches have {} and {} bytes, but must be from 16 KiB to 64 GiB, the smaller one first",
                            core, last));
  }
  options.core_cache_bytes = core;
  options.cache_bytes = last;
}

}  // namespace

const char* version() { return SDFUSE_VERSION; }

std::vector<Rule> rules() {
  std::vector<Rule> list;
  for (const core::RuleInfo& rule : core::all_rules())
    list.push_back({std::string(rule.name), std::string(rule.summary)});
  return list;
}

std::map<std::string, core::Value> defines_of(const Options& options) {
  std::map<std::string, core::Value> values;
  for (const auto& [name, number] : options.defines) {
    const auto* integer = std::get_if<std::int64_t>(&number);
    values[name] = integer != nullptr ? core::Value::integer(*integer) : core::Value::real(std::get<double>(number));
  }
  return values;
}

std::string arch_of(const Options& options) {
  if (!options.arch.empty()) return options.arch;
  return options.target == Target::Cuda && !core::why_no_gpu() ? core::arch_of_gpu() : core::Options().arch;
}

core::Options to_core(const Options& options, const core::Program& program) {
  check_register_cap(options.max_registers);
  check_build_words("cpu", {options.cpu});
  check_build_words("flags", options.flags);
  check_build_words("blas", options.blas);
  core::Arguments given;
  supply(program, options, given);

  const bool is_cuda = options.target == Target::Cuda || options.target == Target::CudaEmulated;
  core::Options result{.device = is_cuda ? core::Device::Cuda : core::Device::Cpu,
                       .arch = arch_of(options),
                       .optimize = options.optimize,
                       .fp = to_core(options.fp),
                       .defines = defines_of(options),
                       .hints = options.sizes,
                       .independent = options.independent,
                       .block_shape = options.block_shape,
                       .max_registers = options.max_registers,
                       .cpu = options.cpu,
                       .flags = options.flags,
                       .blas = options.blas,
                       .allow_foreign_source = options.allow_foreign_source,
                       .on_pass = options.on_pass};
  if (options.caches) set_cache_sizes(*options.caches, result);
  if (!options.choices.empty()) {
    read_choices(options.choices, result);
    for (const auto& [name, size] : result.hints) {
      if (std::ranges::count(program.symbols, name) > 0) given.sizes.try_emplace(name, size);
    }
  }
  check_sizes(program, given.sizes);
  for (const std::string& text : options.assumptions) result.assumptions.push_back(parse_condition(text, program));
  if (options.veto) result.veto = [veto = options.veto](const core::Remark& remark) { return ask(veto, remark); };
  for (const std::string& name : options.disabled_rules) {
    const std::optional<core::Rule> rule = core::rule_named(name);
    if (!rule) throw Error(fmt::format("there is no rule '{}' to disable", name));
    result.disabled.insert(*rule);
  }
  return options.check_resources ? fitted_to_resources(program, result) : result;
}

std::optional<core::Backend> backend_of(Target target) {
  switch (target) {
    case Target::Cpu: return core::Backend::Cpu;
    case Target::Cuda: return core::Backend::Cuda;
    case Target::CudaEmulated: return core::Backend::CudaEmu;
    case Target::Interpreter: break;
  }
  return std::nullopt;
}

}  // namespace sdfuse
