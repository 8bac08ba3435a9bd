#include "passes/schedule/cuda/packing.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "analysis/captures.h"
#include "graph/kinds.h"
#include "graph/print.h"
#include "passes/context.h"
#include "passes/schedule/cuda/indices.h"
#include "passes/schedule/cuda/kernel.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/tuning.h"

namespace sdfuse::core::cuda {
namespace {

constexpr std::int64_t kParameterSize = 8;

using Parameters = std::map<std::string, std::int64_t>;

// At least what the kernel's parameters take, by name.
Parameters parameters_of(const NodePtr& kernel) {
  Parameters parameters;
  const Captures captures = captures_of(*kernel, extents_for_updates(*kernel));
  for (const auto& [container, written] : captures.containers) {
    const std::int64_t by_value = container->space == Space::Host ? constant_bytes(*container).value_or(0) : 0;
    parameters[container->name] = round_up(std::max(by_value, kParameterSize), kParameterSize);
  }
  for (const std::string& variable : captures.variables) parameters[variable] = kParameterSize;
  const KernelIndices indices(*kernel);
  for (const auto& [value, role] : indices.values()) parameters["= " + to_string(value)] = kParameterSize;
  for (const auto& [divisor, role] : indices.divisors()) parameters["/ " + to_string(divisor)] = kParameterSize;
  parameters["narrow?"] = kParameterSize;
  return parameters;
}

struct Launch {
  std::vector<const HostStep*> members;
  int threads = 0;  ///< 0 for what is not a kernel.
  Parameters parameters;
  std::int64_t bytes = 0;  ///< Of the parameters, with each member's first block.

  std::int64_t bytes_with(const Parameters& more) const {
    return std::accumulate(more.begin(), more.end(), bytes + 4, [&](std::int64_t sum, const auto& entry) {
      return sum + (parameters.contains(entry.first) ? 0 : entry.second);
    });
  }
};

class Packer {
 public:
  explicit Packer(ScheduleContext& context)
      : context_(context), is_free_(context.options().optimize && !context.options().disabled.contains(Rule::Pack)) {}

  void add(const HostStep& step) {
    const int threads = is_grid_map(*step.node) ? thread_count(layout_of(*step.node).block) : 0;
    const Parameters parameters = threads > 0 ? parameters_of(step.node) : Parameters();
    Launch* launch = threads > 0 ? find_room(step, threads, parameters) : nullptr;
    if (launch == nullptr) launch = &launches_.emplace_back(Launch{.threads = threads});
    launch->members.push_back(&step);
    launch->bytes = launch->bytes_with(parameters);
    launch->parameters.insert(parameters.begin(), parameters.end());
  }

  std::vector<NodePtr> nodes() const {
    std::vector<NodePtr> result;
    for (const Launch& launch : launches_) {
      Pack pack;
      for (const HostStep* member : launch.members) pack.members.nodes.push_back(member->node);
      const NodePtr first = pack.members.nodes[0];
      result.push_back(launch.members.size() == 1 ? first : make_node(first->origin, std::move(pack)));
    }
    return result;
  }

 private:
  // What the program has packed was approved then.
  bool is_vetoed(const Launch& launch, const HostStep& step) const {
    const HostStep& first = *launch.members.front();
    return (step.pack == 0 || step.pack != first.pack) &&
           veto_of(context_.options(), {.rule = Rule::Pack,
                                        .message = "packed 2 independent kernels into one launch",
                                        .nodes = {first.node->origin, step.node->origin}});
  }

  // The earliest launch that the kernel can reach and join.
  Launch* find_room(const HostStep& step, int threads, const Parameters& parameters) {
    Launch* room = nullptr;
    std::int64_t refused_bytes = 0;
    for (std::size_t back = 1; back <= std::min(tuning::kPackingWindow, launches_.size()); ++back) {
      Launch& launch = launches_[launches_.size() - back];
      const auto blocks = [&](const HostStep* member) {
        return depend(*member, step) || (!is_free_ && (step.pack == 0 || member->pack != step.pack));
      };
      if (std::ranges::any_of(launch.members, blocks)) break;
      if (launch.threads != threads || is_vetoed(launch, step)) continue;
      const std::int64_t bytes = launch.bytes_with(parameters);
      if (bytes <= tuning::kMostPackParameterBytes) {
        room = &launch;
      } else {
        refused_bytes = bytes;
      }
    }
    if (room == nullptr && refused_bytes > 0) {
      context_.add({.rule = Rule::Pack,
                    .message = fmt::format("a new launch starts here: the pack's parameters would take {} bytes of {}",
                                           refused_bytes, tuning::kMostPackParameterBytes),
                    .nodes = {step.node->origin},
                    .refusal = Refusal{.reason = Reason::TargetLimit}});
    }
    return room;
  }

  ScheduleContext& context_;
  bool is_free_;  // Whether kernels may be packed that the program has not packed.
  std::vector<Launch> launches_;
};

}  // namespace

std::vector<NodePtr> packed(ScheduleContext& context, const std::vector<HostStep>& steps) {
  Packer window(context);
  for (const HostStep& step : steps) window.add(step);
  return window.nodes();
}

}  // namespace sdfuse::core::cuda
