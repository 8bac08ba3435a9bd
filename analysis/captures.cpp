#include "analysis/captures.h"

#include <map>

#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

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

}  // namespace

Captures captures_of(const Node& node, const std::vector<Expr>& sizes) { return CaptureFinder().find(node, sizes); }

}  // namespace sdfuse::core
