#include "runtime/cuda/resources.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/estimate/cost.h"
#include "analysis/target.h"
#include "codegen/cuda/launch/register_cap.h"
#include "passes/schedule/schedule.h"
#include "runtime/cuda/nvrtc.h"

namespace sdfuse::core {
namespace {

// Below this occupancy too few loads are in flight, and bandwidth is taken to fall in proportion.
constexpr double kSaturatingOccupancy = 0.25;
// Each trial compiles the whole program.
constexpr int kMostCuts = 6;

struct Measured {
  KernelResources resources;
  int id = 0;
  std::set<int> nodes;  // The ids of the input's loops and statements that it holds.
  double cost = 0;      // In bytes of traffic.
  double waste = 0;     // The part of that which is due to spills and to low occupancy.
};

Measured price(const Node& kernel, const KernelResources& resources, const GpuLimits& gpu, const CostModel& costs) {
  Measured measured{resources, kernel.origin.id};
  for_each_node(kernel, [&](const Node& node) { measured.nodes.insert(node.origin.id); });
  const Effects effects(std::make_shared<const Node>(kernel));
  double points = 0;
  for (const StorageEffects& storage : effects.storages()) {
    for (const Site* site : storage.sites()) points = std::max(points, costs.executions(*site));
  }
  const double traffic = costs.traffic(effects);
  const double stack = resources.spills ? static_cast<double>(resources.stack) : 0;
  // The first cache is the same memory as the shared one, and the stacks may have half of it.
  const bool stays_cached = 2 * stack * resources.occupancy * gpu.threads_per_sm <= gpu.shared_per_sm;
  const double spilled = 2 * points * stack * (stays_cached ? costs.machine().cached_discount : 1);
  const double efficiency = std::clamp(resources.occupancy / kSaturatingOccupancy, 0.01, 1.0);
  measured.waste = (traffic + spilled) / efficiency - traffic;
  measured.cost = traffic + measured.waste + costs.machine().launch_bytes;
  return measured;
}

class Trial {
 public:
  Trial(const Program& program, Options settings) : options(std::move(settings)) {
    const Program scheduled = schedule_within(program, optimize(program, options).program, options).program;
    const GeneratedCode code = generate(scheduled, options);
    const std::vector<KernelResources> resources = compiled_resources(code, options);
    const CostModel costs(machine_of(Device::Cuda), Estimate(scheduled, options.hints));
    for (std::size_t i = 0; i < resources.size(); ++i) {
      cost += kernels.emplace_back(price(*code.functions[i].node, resources[i], gpu_limits(options.arch), costs)).cost;
    }
    std::ranges::stable_sort(kernels, std::greater{}, &Measured::waste);
  }

  bool is_wasteful() const { return !kernels.empty() && kernels.front().waste > 0; }

  Options options;
  std::vector<Measured> kernels;  // The most wasteful comes first.
  double cost = 0;
};

std::string fault_of(const KernelResources& resources) {
  return resources.spills ? fmt::format("the kernel would spill, to a stack of {} bytes", resources.stack)
                          : fmt::format("the kernel would take {} registers, for an occupancy of {:.0f}%",
                                        resources.registers, 100 * resources.occupancy);
}

/// Also forbids packs, or else fusions, that would join some of `nodes` with others.
Options keeping_apart(Options options, const std::set<int>& nodes, bool in_packs, const std::string& why) {
  options.veto = [=, earlier = std::move(options.veto)](const Remark& proposal) -> std::optional<std::string> {
    const auto inside =
        std::ranges::count_if(proposal.nodes, [&](const Origin& node) { return nodes.contains(node.id); });
    const bool is_meant = proposal.rule != Rule::Lift && (proposal.rule == Rule::Pack) == in_packs;
    if (is_meant && inside > 0 && inside < std::ssize(proposal.nodes)) return why;
    return earlier ? earlier(proposal) : std::nullopt;
  };
  return options;
}

Options without_packs(Options options) {
  options.disabled.insert(Rule::Pack);
  return options;
}

// Cuts the most wasteful kernel in two, by the order of the input, for as long as that lowers the cost.
Trial with_fusions_cut(const Program& program, Trial best) {
  for (int cuts = 0; cuts < kMostCuts && best.is_wasteful(); ++cuts) {
    const Measured& worst = best.kernels.front();
    const int first = *worst.nodes.begin();
    const int middle = first + (*worst.nodes.rbegin() - first + 1) / 2;
    std::set<int> earlier;
    for (int id = first; id < middle; ++id) earlier.insert(id);
    Trial trial(program, keeping_apart(best.options, earlier, false, fault_of(worst.resources)));
    if (trial.cost >= best.cost) break;
    best = std::move(trial);
  }
  return best;
}

// Trades spills for warps: the kernels with too few get as many registers as still saturate the memory.
Trial with_registers_capped(const Program& program, Trial uncapped) {
  const double threads = kSaturatingOccupancy * gpu_limits(uncapped.options.arch).threads_per_sm;
  const auto cap = static_cast<int>(GpuLimits::kRegistersPerSm / threads);
  Options options = uncapped.options;
  for (const Measured& kernel : uncapped.kernels) {
    if (kernel.resources.registers > cap) options.max_registers_of[kernel.id] = cap;
  }
  if (options.max_registers_of.empty()) return uncapped;
  Trial capped(program, options);
  return capped.cost < uncapped.cost ? std::move(capped) : std::move(uncapped);
}

}  // namespace

KernelResources resources_of(const CubinKernel& compiled, const GeneratedKernel& function, const std::string& arch,
                             std::optional<int> cap) {
  const int registers = static_cast<int>(compiled.registers);
  const int blocks = cap ? blocks_for_register_cap(gpu_limits(arch), function.threads, *cap) : 1;
  const bool has_all = registers >= GpuLimits::kRegistersPerThread - 1 ||
                       resident_blocks(gpu_limits(arch), {function.threads, registers + 8, 0}) < blocks;
  return {registers, compiled.stack, has_all && compiled.stack > 0,
          occupancy(gpu_limits(arch), {function.threads, registers, function.shared_bytes})};
}

std::vector<KernelResources> compiled_resources(const GeneratedCode& code, const Options& options) {
  if (code.functions.empty()) return {};
  const Cubin cubin = read_cubin(compile_to_cubin({code.source_name, code.source}, options.arch, {"-std=c++17"}));
  std::vector<KernelResources> all;
  for (const GeneratedKernel& function : code.functions) {
    const auto kernel = std::ranges::find(cubin.kernels, function.name, &CubinKernel::name);
    if (kernel == cubin.kernels.end()) throw InternalError("the cubin lacks the kernel " + function.name);
    all.push_back(resources_of(*kernel, function, options.arch, cuda::register_cap(options, *function.node)));
  }
  return all;
}

Options fitted_to_resources(const Program& program, const Options& options) {
  if (options.device != Device::Cuda || !options.optimize) return options;
  Options quiet = options;
  quiet.on_pass = nullptr;
  Trial best(program, quiet);
  if (!best.is_wasteful()) return options;
  const std::string fault = fault_of(best.kernels.front().resources);

  // Without packs, each kernel's figures are its own.
  const Trial apart = with_fusions_cut(program, Trial(program, without_packs(quiet)));
  std::set<int> hungry;
  for (const Measured& kernel : apart.kernels) {
    if (kernel.waste > 0) hungry.insert(kernel.nodes.begin(), kernel.nodes.end());
  }
  quiet.veto = apart.options.veto;
  const Trial split = with_registers_capped(program, Trial(program, keeping_apart(quiet, hungry, true, fault)));
  const Trial whole = with_registers_capped(program, std::move(best));
  const Options& chosen = (split.cost < whole.cost ? split : whole).options;
  Options result = options;
  result.veto = chosen.veto;
  result.max_registers_of = chosen.max_registers_of;
  return result;
}

}  // namespace sdfuse::core
