#pragma once

#include <optional>
#include <vector>

#include "passes/schedule/cuda/memory.h"
#include "passes/schedule/cuda/stage.h"

// One sequence of the host, as the launches and statements that it will consist of.
namespace sdfuse::core::cuda {

struct HostStep {
  std::optional<KernelWork> stage;  ///< Work that still has to become a kernel,
  NodePtr node;                     ///< or else a finished node.
  Effects effects;
  /// Steps from different members of one pack are independent, whatever their effects. 0 is no pack.
  int pack = 0;
  int member = 0;

  static HostStep of(KernelWork stage);
  static HostStep of(NodePtr node);
  /// Whether it is a stage that needs only one block.
  bool is_small() const { return stage && stage->band.loops.empty(); }
};

/// Whether the two steps must keep their order.
bool depend(const HostStep& a, const HostStep& b);

/// Joins small stages wherever they can be moved next to each other.
void join_small_stages(const ScheduleContext& context, std::vector<HostStep>& steps);
/// Moves the small transients of `locals` that only one small stage uses into it. A cheap stage that only sets such
/// transients for later kernels disappears: their threads repeat it.
void localize(ScheduleContext& context, std::vector<HostStep>& steps, std::vector<ContainerPtr>& locals);

}  // namespace sdfuse::core::cuda
