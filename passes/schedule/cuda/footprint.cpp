#include "passes/schedule/cuda/footprint.h"

#include <algorithm>

namespace sdfuse::core::cuda {
namespace {

bool has_alias(const Containers& containers) {
  return std::ranges::any_of(containers, [](const auto& entry) { return entry.second->may_alias; });
}

bool overlap(const Containers& a, const Containers& b) {
  if (a.size() > b.size()) return overlap(b, a);
  return std::ranges::any_of(a, [&](const auto& entry) { return b.contains(entry.first); }) ||
         (has_alias(a) && has_alias(b));
}

}  // namespace

void Footprint::add(const Footprint& other) {
  reads.insert(other.reads.begin(), other.reads.end());
  writes.insert(other.writes.begin(), other.writes.end());
}

Containers Footprint::all() const {
  Containers used = reads;
  used.insert(writes.begin(), writes.end());
  return used;
}

Footprint footprint_of(const Expr& expr) {
  Footprint footprint;
  for_each_part(expr, [&](const Expr& part) {
    if (part.is(Op::Load)) footprint.reads.emplace(part.name(), part.container());
  });
  return footprint;
}

Footprint footprint_of(const NodePtr& node) { return footprint_of(Body{.nodes = {node}}); }

Footprint footprint_of(const Body& body) {
  Footprint footprint;
  for_all_memlets(body, [&](const Expr& memlet, Use use) {
    if (reads(use)) footprint.reads.try_emplace(memlet.name(), memlet.container());
    if (writes(use)) footprint.writes.try_emplace(memlet.name(), memlet.container());
  });
  for_each_local(body, [&](const ContainerPtr& local) {
    footprint.reads.erase(local->name);
    footprint.writes.erase(local->name);
  });
  return footprint;
}

bool feeds(const Footprint& writer, const Footprint& reader) { return overlap(writer.writes, reader.reads); }

bool conflict(const Footprint& a, const Footprint& b) {
  return feeds(a, b) || feeds(b, a) || overlap(a.writes, b.writes);
}

void for_all_memlets(const Body& body, const UseVisitor& visit) {
  for_each_node(body, [&](const Node& node) { for_each_memlet(node, visit); });
}

bool any_node(const Body& body, const std::function<bool(const Node&)>& test) {
  return std::ranges::any_of(body.nodes, [&](const NodePtr& node) { return core::any_node(*node, test); });
}

bool always_evaluates(const Expr& expr, const Expr& part) {
  if (expr == part) return true;
  if (is_lazy(expr.op())) return always_evaluates(expr.operand(0), part);
  return std::ranges::any_of(expr.operands(), [&](const Expr& operand) { return always_evaluates(operand, part); });
}

bool reads_device(const Expr& expr) {
  return expr.has_load() &&
         any_part(expr, [](const Expr& part) { return part.is(Op::Load) && part.container()->space != Space::Host; });
}

Body rewrite_tasklets(const Body& body, const TaskletRewrite& rewrite) {
  Body result{.locals = body.locals};
  for (const NodePtr& node : body.nodes) {
    if (const auto* tasklet = node->as<Tasklet>()) {
      append(result, rewrite(node, *tasklet));
    } else {
      result.nodes.push_back(map_bodies(node, [&](const Body& inner) { return rewrite_tasklets(inner, rewrite); }));
    }
  }
  return result;
}

ContainerPtr in_space(const Container& container, Space space) {
  Container placed = container;
  placed.space = space;
  return make_container(std::move(placed));
}

}  // namespace sdfuse::core::cuda
