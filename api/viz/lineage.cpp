#include "api/viz/lineage.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "graph/traverse.h"

namespace sdfuse {
namespace {

using core::Node;
using Numbers = std::set<int>;

bool is_leaf(const Node& node) { return bodies_of(node).empty(); }

Numbers leaf_origins(const Node& root) {
  Numbers origins;
  for_each_node(root, [&](const Node& node) {
    if (is_leaf(node)) origins.insert(node.origin.id);
  });
  return origins;
}

double likeness(const Numbers& a, const Numbers& b) {
  const auto shared = static_cast<double>(std::ranges::count_if(a, [&](int origin) { return b.contains(origin); }));
  return shared == 0 ? 0 : shared / (static_cast<double>(a.size() + b.size()) - shared);
}

/// Walks the input backwards, knowing for each container which kernels use its present value.
class Tracer {
 public:
  Tracer(const std::vector<core::GeneratedKernel>& kernels, const core::Program& scheduled) : origins_(kernels.size()) {
    for_each_node(scheduled.body, [&](const Node& node) { survivors_[node.origin.id]; });
    for (int kernel = 0; kernel < std::ssize(kernels); ++kernel) {
      for_each_node(*kernels[kernel].node, [&](const Node& node) { survivors_[node.origin.id].insert(kernel); });
    }
  }

  // Returns the kernels that do some of the body's work.
  Numbers trace(const core::Body& body, bool is_in_loop) {
    Numbers all;
    for (const core::NodePtr& node : std::views::reverse(body.nodes)) {
      Numbers kernels = is_leaf(*node) ? trace_leaf(*node, is_in_loop) : Numbers();
      for (const core::Body* inner : bodies_of(*node))
        kernels.merge(trace(*inner, is_in_loop || node->as<core::Loop>() != nullptr));
      for_each_memlet(*node, [&](const core::Expr& load, core::Use use) {
        if (reads(use)) users_[load.name()].insert(kernels.begin(), kernels.end());
      });
      all.merge(kernels);
    }
    return all;
  }

  std::vector<std::vector<int>> take() { return std::move(origins_); }

 private:
  Numbers trace_leaf(const Node& leaf, bool is_in_loop) {
    const auto survivor = survivors_.find(leaf.origin.id);
    Numbers kernels = survivor != survivors_.end() ? survivor->second : Numbers();
    if (const auto* tasklet = leaf.as<core::Tasklet>()) {
      Numbers& users = users_[tasklet->target.name()];
      if (survivor == survivors_.end() && is_in_loop) kernels = users;
      if (tasklet->target.container()->is_scalar()) users.clear();
    }
    for (const int kernel : kernels) origins_[kernel].push_back(leaf.origin.id);
    return kernels;
  }

  std::map<int, Numbers> survivors_;  // The kernels that hold each origin.
  std::map<std::string, Numbers> users_;
  std::vector<std::vector<int>> origins_;
};

}  // namespace

core::viz::KernelMarks locate_kernels(const std::vector<core::GeneratedKernel>& kernels, const core::Program& program) {
  std::vector<std::pair<const Node*, Numbers>> candidates;  // Outer ones first, which win ties.
  for_each_node(program.body, [&](const Node& node) {
    if (!is_leaf(node) && node.as<core::Branch>() == nullptr) candidates.emplace_back(&node, leaf_origins(node));
  });
  core::viz::KernelMarks marks;
  for (int number = 0; number < std::ssize(kernels); ++number) {
    const Node& kernel = *kernels[number].node;
    const Numbers origins = leaf_origins(kernel);
    const auto fit = [&](const std::pair<const Node*, Numbers>& candidate) {
      const auto& [node, leaves] = candidate;
      return std::tuple(node == &kernel, likeness(origins, leaves), node->origin.id == kernel.origin.id,
                        !marks.contains(node));
    };
    const auto best = std::ranges::max_element(candidates, {}, fit);
    if (best != candidates.end() && likeness(origins, best->second) > 0) marks[best->first].push_back(number);
  }
  return marks;
}

std::vector<std::vector<int>> trace_kernels(const std::vector<core::GeneratedKernel>& kernels,
                                            const core::Program& scheduled, const core::Program& input) {
  Tracer tracer(kernels, scheduled);
  tracer.trace(input.body, false);
  return tracer.take();
}

}  // namespace sdfuse
