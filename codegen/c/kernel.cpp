#include "codegen/c/kernel.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "codegen/c/writer.h"
#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

constexpr std::size_t kMostNamesInComment = 8;

class CaptureFinder {
 public:
  Captures find(const Node& node, const std::vector<Expr>& sizes) && {
    for (const Expr& size : sizes) note_variables(size);
    visit(node);
    captures_.variables.assign(variables_.begin(), variables_.end());
    return std::move(captures_);
  }

 private:
  void visit(const Node& node) {
    for_each_expr(node, [&](const Expr& expr, Use) { note_variables(expr); });
    for_each_memlet(node, [&](const Expr& memlet, Use use) { note_access(memlet.container(), use); });
    const auto* loop = node.as<Loop>();
    if (loop != nullptr) bound_.insert(loop->index);
    for (const Body* body : bodies_of(node)) visit(*body);
    if (loop != nullptr) bound_.erase(loop->index);
  }

  void visit(const Body& body) {
    for (const ContainerPtr& local : body.locals) {
      bound_.insert(local->name);
      if (!local->slot) continue;
      captures_.slots.insert(*local->slot);
      for (const Expr& extent : local->shape) note_variables(extent);
      for (const Expr& stride : local->strides) note_variables(stride);
    }
    for (const NodePtr& node : body.nodes) visit(*node);
    for (const ContainerPtr& local : body.locals) bound_.erase(local->name);
  }

  void note_variables(const Expr& expr) {
    for_each_part(expr, [&](const Expr& part) {
      if (part.is(Op::Variable) && !bound_.contains(part.name())) variables_.insert(part.name());
    });
  }

  void note_access(const ContainerPtr& container, Use use) {
    if (bound_.contains(container->name)) return;
    const auto [position, is_new] = positions_.try_emplace(container->name, captures_.containers.size());
    if (is_new) {
      captures_.containers.push_back({container});
      for (const Expr& stride : strides_of(*container)) note_variables(stride);
    }
    captures_.containers[position->second].written |= writes(use);
  }

  Captures captures_;
  std::set<std::string> bound_;
  std::set<std::string> variables_;
  std::map<std::string, std::size_t> positions_;
};

std::string shortened(std::vector<std::string> names) {
  if (names.size() <= kMostNamesInComment) return joined(names);
  const std::size_t rest = names.size() - (kMostNamesInComment - 1);
  names.resize(kMostNamesInComment - 1);
  return fmt::format("{} and {} more", joined(names), rest);
}

// The lines that the node's statements span in the first source file that it mentions.
std::string source_lines(const Node& node) {
  SourceLocation first;
  int last = 0;
  for_each_node(node, [&](const Node& part) {
    const SourceLocation& location = part.origin.location;
    if (!location.known() || !location.file || (first.file && *first.file != *location.file)) return;
    if (!first.known() || location.line < first.line) first = location;
    last = std::max(last, location.line);
  });
  if (!first.known()) return "";
  const std::string file = first.file->substr(first.file->find_last_of('/') + 1);
  return last == first.line ? fmt::format(" ({}:{})", file, last) : fmt::format(" ({}:{}-{})", file, first.line, last);
}

}  // namespace

Captures captures_of(const Node& node, const std::vector<Expr>& sizes) { return CaptureFinder().find(node, sizes); }

std::string describe_kernel(const Node& node) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (const auto& [container, written] : captures_of(node).containers) {
    if (written || !container->is_scalar()) (written ? outputs : inputs).push_back(container->name);
  }
  return fmt::format("Computes {}{}{}.", outputs.empty() ? "nothing" : shortened(outputs),
                     inputs.empty() ? "" : " from " + shortened(inputs), source_lines(node));
}

}  // namespace sdfuse::core
