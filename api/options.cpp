#include <fmt/core.h>

#include "api/internals.h"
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

core::Options to_core(const Options& options, const core::Program& program) {
  core::Arguments given;
  supply(program, options, given);
  check_sizes(program, given.sizes);

  const bool is_cuda = options.target == Target::Cuda || options.target == Target::CudaEmulated;
  core::Options result{.device = is_cuda ? core::Device::Cuda : core::Device::Cpu,
                       .arch = options.arch,
                       .optimize = options.optimize,
                       .fp = to_core(options.fp),
                       .defines = defines_of(options),
                       .hints = options.sizes,
                       .block_shape = options.block_shape,
                       .on_pass = options.on_pass};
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
