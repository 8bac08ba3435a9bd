#include "passes/schedule/cpu/spaces.h"

#include <algorithm>
#include <map>

#include "graph/traverse.h"
#include "passes/schedule/cpu/kernels.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core {
namespace {

constexpr std::int64_t kKernelStackBytes = 512 << 10;
constexpr std::int64_t kHostStackBytes = 64 << 10;
constexpr int kMostSlices = 64;

using Placement = std::map<std::string, ContainerPtr>;

// Fills the stack with the smallest first. Returns whether any is left for the workspace.
bool place(std::vector<ContainerPtr> locals, Space stack, std::int64_t budget, Placement& placement) {
  const auto bytes_of = [too_many = budget + 1](const ContainerPtr& local) {
    const std::int64_t span = std::min(element_span(*local).as_int().value_or(too_many), too_many);
    return local->is_scalar() ? 0 : span * size_of(local->type);
  };
  std::ranges::stable_sort(locals, {}, bytes_of);
  for (const ContainerPtr& local : locals) {
    budget -= bytes_of(local);
    Container placed = *local;
    placed.space = budget >= 0 ? stack : Space::Global;

    placement[local->name] = make_container(std::move(placed));
  }
  return budget < 0;
}

class Placer {
 public:
  Body place_all(const Body& body) {
    const Body result = visit_host(body);
    place(host_locals_, Space::Host, kHostStackBytes, placement_);
    return replace_containers(result, placement_);
  }

 private:
  Body visit_host(const Body& body) {
    host_locals_.insert(host_locals_.end(), body.locals.begin(), body.locals.end());
    Body result{.locals = body.locals};
    for (const NodePtr& node : body.nodes) {
      if (const auto* pack = node->as<Pack>()) {
        append(result, visit_pack(*pack, node->origin));
      } else {
        result.nodes.push_back(is_kernel(*node) ? visit_kernel(node)
                                                : map_bodies(node, [&](const Body& b) { return visit_host(b); }));
      }
    }
    return result;
  }

  // A member with slices needs a team of its own size, so it leaves the pack.
  std::vector<NodePtr> visit_pack(const Pack& pack, const Origin& origin) {
    std::vector<NodePtr> nodes;
    Pack kept;
    for (const NodePtr& member : pack.members.nodes) {
      const NodePtr placed = visit_kernel(member);
      const auto* loop = placed->as<Loop>();
      (loop != nullptr && loop->mapping.width > 0 ? nodes : kept.members.nodes).push_back(placed);
    }
    if (kept.members.nodes.size() == 1) nodes.push_back(kept.members.nodes.front());
    if (kept.members.nodes.size() > 1) nodes.push_back(make_node(origin, std::move(kept)));
    return nodes;
  }

  NodePtr visit_kernel(const NodePtr& kernel) {
    std::vector<ContainerPtr> locals;
    for (const Body* body : bodies_of(*kernel)) {
      for_each_local(*body, [&](const ContainerPtr& local) { locals.push_back(local); });
    }
    if (!place(std::move(locals), Space::Private, kKernelStackBytes, placement_) || !is_parallel(*kernel))
      return kernel;
    Loop grid = *kernel->as<Loop>();
    grid.mapping.width = kMostSlices;
    return make_node(kernel->origin, std::move(grid));
  }

  std::vector<ContainerPtr> host_locals_;
  Placement placement_;
};

}  // namespace

Body without_spaces(const Body& body) {
  Placement placement;
  for_each_local(body, [&](const ContainerPtr& local) {
    if (local->space == Space::Unassigned && !local->slot) return;
    Container plain = *local;
    plain.space = Space::Unassigned;
    plain.slot.reset();
    placement[local->name] = make_container(std::move(plain));
  });
  return replace_containers(body, placement);
}

Body assign_spaces(const Body& body) { return Placer().place_all(body); }

}  // namespace sdfuse::core
