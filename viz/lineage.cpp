#include "viz/lineage.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "graph/traverse.h"

namespace sdfuse::core::viz {
namespace {

using Numbers = std::set<int>;

bool is_leaf(const Node& node) { return bodies_of(node).empty(); }

/// The origin of each statement, with each name that it writes. Copies of a statement may differ in the second.
using Statements = std::set<std::pair<int, std::string>>;

Statements statements_in(const Node& root) {
  Statements statements;
  for_each_node(root, [&](const Node& node) {
    if (is_leaf(node)) statements.emplace(node.origin.id, "");
    if (const auto* tasklet = node.as<Tasklet>()) statements.emplace(node.origin.id, tasklet->target.name());
  });
  return statements;
}

double likeness(const Statements& a, const Statements& b) {
  const auto shared =
      static_cast<double>(std::ranges::count_if(a, [&](const auto& entry) { return b.contains(entry); }));
  return shared == 0 ? 0 : shared / (static_cast<double>(a.size() + b.size()) - shared);
}

class Locator {
 public:
  explicit Locator(const Program& program) { index(program.body, nullptr); }

  void locate(const Node& kernel, int number) {
    if (parents_.contains(&kernel)) return marks_[&kernel].push_back(number);
    Numbers origins;
    for_each_node(kernel, [&](const Node& node) { origins.insert(node.origin.id); });
    const Node* found = closest_to(kernel, origins);
    // The schedule reorders loops, and adds kernels that finish the work of another.
    for (const Node* outer = found; outer != nullptr; outer = parents_.at(outer)) {
      if (marks_.contains(outer) || (outer->as<Loop>() != nullptr && origins.contains(outer->origin.id))) found = outer;
    }
    if (found != nullptr) marks_[found].push_back(number);
  }

  KernelMarks take() { return std::move(marks_); }

 private:
  void index(const Body& body, const Node* parent) {
    for (const NodePtr& node : body.nodes) {
      parents_[node.get()] = parent;
      by_origin_[node->origin.id].push_back(node.get());
      for (const Body* inner : bodies_of(*node)) index(*inner, node.get());
    }
  }

  const Node* closest_to(const Node& kernel, const Numbers& origins) {
    std::vector<const Node*> candidates = by_origin_[kernel.origin.id];
    if (candidates.empty()) {
      for (const int origin : origins) std::ranges::copy(by_origin_[origin], std::back_inserter(candidates));
    }
    const Statements statements = statements_in(kernel);
    const auto best = std::ranges::max_element(candidates, {}, [&](const Node* node) {
      return std::tuple(likeness(statements, statements_in(*node)), node->as<Branch>() == nullptr,
                        !marks_.contains(node));
    });
    return best != candidates.end() ? *best : nullptr;
  }

  std::map<const Node*, const Node*> parents_;
  std::map<int, std::vector<const Node*>> by_origin_;  // Outer ones first, which win ties.
  KernelMarks marks_;
};

/// Walks the input backwards, knowing for each container which kernels use its present value.
class Tracer {
 public:
  Tracer(const std::vector<const Node*>& kernels, const Program& scheduled) : origins_(kernels.size()) {
    for_each_node(scheduled.body, [&](const Node& node) { survivors_[node.origin.id]; });
    for (int kernel = 0; kernel < std::ssize(kernels); ++kernel) {
      for_each_node(*kernels[kernel], [&](const Node& node) { survivors_[node.origin.id].insert(kernel); });
    }
  }

  // Returns the kernels that do some of the body's work.
  Numbers trace(const Body& body, bool is_in_loop) {
    Numbers all;
    for (const NodePtr& node : std::views::reverse(body.nodes)) {
      Numbers kernels = is_leaf(*node) ? trace_leaf(*node, is_in_loop) : Numbers();
      for (const Body* inner : bodies_of(*node))
        kernels.merge(trace(*inner, is_in_loop || node->as<Loop>() != nullptr));
      for_each_memlet(*node, [&](const Expr& load, Use use) {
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
    if (const auto* tasklet = leaf.as<Tasklet>()) {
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

KernelMarks locate_kernels(const std::vector<const Node*>& kernels, const Program& program) {
  Locator locator(program);
  for (int number = 0; number < std::ssize(kernels); ++number) locator.locate(*kernels[number], number);
  return locator.take();
}

std::vector<std::vector<int>> trace_kernels(const std::vector<const Node*>& kernels, const Program& scheduled,
                                            const Program& input) {
  Tracer tracer(kernels, scheduled);
  tracer.trace(input.body, false);
  return tracer.take();
}

}  // namespace sdfuse::core::viz
