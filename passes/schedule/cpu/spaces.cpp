#include "passes/schedule/cpu/spaces.h"

#include <algorithm>
#include <map>

#include "analysis/target.h"
#include "graph/make.h"
#include "graph/traverse.h"
#include "passes/schedule/cpu/kernels.h"
#include "passes/schedule/cpu/slices.h"
#include "passes/storage/workspace.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

// Fills the stack with the smallest first, and returns the bytes that it has used.
std::int64_t place(std::vector<ContainerPtr> locals, Space stack, std::int64_t budget, Containers& placement) {
  const auto bytes_of = [too_many = budget + 1](const ContainerPtr& local) -> std::int64_t {
    return local->is_scalar() ? 0 : round_up(constant_bytes(*local).value_or(too_many), CpuFigures::kLineBytes);
  };
  std::ranges::stable_sort(locals, {}, bytes_of);
  std::int64_t used = 0;
  for (const ContainerPtr& local : locals) {
    const bool fits = used + bytes_of(local) <= budget;
    if (fits) used += bytes_of(local);
    placement[local->name] = in_space(*local, fits ? stack : Space::Global);
  }
  return used;
}

std::vector<ContainerPtr> locals_in(const Node& kernel) {
  std::vector<ContainerPtr> locals;
  for (const Body* body : bodies_of(kernel)) {
    for_each_local(*body, [&](const ContainerPtr& local) { locals.push_back(local); });
  }
  return locals;
}

class Placer {
 public:
  explicit Placer(ScheduleContext& context) : context_(context) {}

  Body place_all(const Body& body) {
    const Body result = visit_host(body);
    Containers placement;
    place(host_locals_, Space::Host, tuning::kStackBytesInAll - deepest_kernel_, placement);
    return replace_containers(result, placement);
  }

 private:
  Body visit_host(const Body& body) {
    host_locals_.insert(host_locals_.end(), body.locals.begin(), body.locals.end());
    Body result{.locals = body.locals};
    for (const NodePtr& node : body.nodes) {
      if (is_kernel(*node)) {
        append(result, visit_kernel(node));
      } else {
        result.nodes.push_back(map_bodies(node, [&](const Body& inner) { return visit_host(inner); }));
      }
    }
    return result;
  }

  // A member of a pack that has slices needs a team of its own size, so it leaves the pack.
  std::vector<NodePtr> visit_kernel(const NodePtr& kernel) {
    Containers placement;
    deepest_kernel_ =
        std::max(deepest_kernel_, place(locals_in(*kernel), Space::Private, tuning::kKernelStackBytes, placement));
    const auto* pack = kernel->as<Pack>();
    std::vector<NodePtr> nodes;
    Pack kept;
    for (const NodePtr& member :
         replace_containers(pack != nullptr ? pack->members : body_of({kernel}), placement).nodes) {
      const bool has_slices =
          is_parallel(*member) && std::ranges::count(locals_in(*member), Space::Global, &Container::space) > 0;
      if (has_slices) {
        nodes.push_back(with_slices(member));
      } else {
        kept.members.nodes.push_back(member);
      }
    }
    if (kept.members.nodes.size() == 1) nodes.push_back(kept.members.nodes.front());
    if (kept.members.nodes.size() > 1) nodes.push_back(make_node(kernel->origin, std::move(kept)));
    return nodes;
  }

  NodePtr with_slices(const NodePtr& kernel) {
    Loop grid = *kernel->as<Loop>();
    grid.mapping.width = tuning::kNominalThreads;
    grid.body = with_pooled_slices(grid.body, context_.names());
    return in_affordable_batches(make_node(kernel->origin, std::move(grid)), context_);
  }

  ScheduleContext& context_;
  std::vector<ContainerPtr> host_locals_;
  std::int64_t deepest_kernel_ = 0;
};

}  // namespace

Body without_spaces(const Body& body) {
  Containers placement;
  for_each_local(body, [&](const ContainerPtr& local) {
    if (local->space == Space::Unassigned && !local->slot) return;
    Container plain = *local;
    plain.space = Space::Unassigned;
    plain.slot.reset();
    placement[local->name] = make_container(std::move(plain));
  });
  return replace_containers(body, placement);
}

Body assign_spaces(const Body& body, ScheduleContext& context) { return Placer(context).place_all(body); }

}  // namespace sdfuse::core::cpu
