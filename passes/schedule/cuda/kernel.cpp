#include "passes/schedule/cuda/kernel.h"

#include <algorithm>

#include "graph/kinds.h"
#include "graph/traverse.h"
#include "passes/schedule/context.h"
#include "passes/schedule/cuda/memory.h"

namespace sdfuse::core::cuda {

bool is_reduction(const Node& node) {
  const auto* tasklet = node.as<Tasklet>();
  return tasklet != nullptr && tasklet->resolve && tasklet->target.container()->space == Space::Private;
}

bool is_narrow_update(const Tasklet& tasklet) {
  return tasklet.resolve && tasklet.target.container()->is_argument() && size_of(tasklet.target.type()) < 4;
}

std::vector<Expr> extents_for_updates(const Node& kernel) {
  std::vector<Expr> extents;
  for_each_node(kernel, [&](const Node& node) {
    const auto* tasklet = node.as<Tasklet>();
    if (tasklet == nullptr || !is_narrow_update(*tasklet)) return;
    std::ranges::copy(tasklet->target.container()->shape, std::back_inserter(extents));
  });
  return extents;
}

bool fits_device(const BlockShape& shape) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape.at(axis) < 1 || shape.at(axis) > GpuLimits::kBlock.at(axis)) return false;
  }
  return thread_count(shape) <= GpuLimits::kThreadsPerBlock;
}

void for_each_team_local(const Body& body, const std::function<void(const ContainerPtr&)>& visit) {
  std::ranges::for_each(body.locals, visit);
  for (const NodePtr& node : body.nodes) {
    if (is_block_map(*node)) continue;
    for (const Body* inner : bodies_of(*node)) for_each_team_local(*inner, visit);
  }
}

BlockShape block_shape_of(const Body& body) {
  BlockShape shape = {1, 1, 1};
  for_each_node(body, [&](const Node& node) {
    if (is_block_map(node)) shape.at(node.as<Loop>()->mapping.axis) = node.as<Loop>()->mapping.width;
  });
  return shape;
}

KernelLayout layout_of(const Node& grid_map) {
  KernelLayout layout{.grid = perfect_nest(*grid_map.as<Loop>(), is_grid_map)};
  layout.block = block_shape_of(layout.body());
  for_each_node(layout.body(), [&](const Node& node) {
    if (is_reduction(node)) {
      layout.shared_bytes = std::max(layout.shared_bytes, is_tree(node) ? kMostScratchBytes : GpuLimits::kWarpSize * 8);
    }
  });
  for_each_local(layout.body(), [&](const ContainerPtr& local) {
    if (local->space != Space::Shared) return;
    layout.shared_offsets[local->name] = layout.shared_bytes;
    layout.shared_bytes += round_up(constant_bytes(*local).value_or(0), GpuLimits::kWidestAccess);
  });
  return layout;
}

}  // namespace sdfuse::core::cuda
