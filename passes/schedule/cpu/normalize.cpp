#include "passes/schedule/cpu/normalize.h"

#include "analysis/effects.h"
#include "graph/make.h"

namespace sdfuse::core::cpu {
namespace {

void append_loop(Body& body, const NodePtr& node, NameSupply& names) {
  Loop loop = *node->as<Loop>();
  loop.mapping = {};
  if (loop.is_map() && (loop.begin.has_load() || loop.end.has_load())) {
    const Effects effects(node);
    for (Expr* bound : {&loop.begin, &loop.end}) {
      if (!effects.changes(*bound)) continue;
      body.locals.push_back(make_transient(names.fresh("bound"), Type::I64));
      body.nodes.push_back(assignment(node->origin, Expr::load(body.locals.back()), *bound));
      *bound = Expr::load(body.locals.back());
    }
  }
  body.nodes.push_back(make_node(node->origin, std::move(loop)));
}

// A member that turns into several nodes stays one member.
Body normalized_members(const Body& members, NameSupply& names) {
  Body result;
  for (const NodePtr& member : members.nodes) {
    Body parts = normalized(body_of({member}), names);
    if (parts.nodes.size() > 1) parts = body_of({as_one_node(member->origin, parts)});
    append(result, parts);
  }
  return result;
}

}  // namespace

Body normalized(const Body& body, NameSupply& names) {
  Body result{.locals = body.locals};
  for (const NodePtr& original : body.nodes) {
    const NodePtr node = map_bodies(original, [&](const Body& inner) {
      return original->as<Pack>() != nullptr ? normalized_members(inner, names) : normalized(inner, names);
    });
    if (node->as<Loop>() != nullptr) {
      append_loop(result, node, names);
    } else if (const auto* transfer = node->as<Transfer>()) {
      result.nodes.push_back(assignment(node->origin, transfer->target, transfer->source));
    } else if (node->as<Barrier>() == nullptr) {
      result.nodes.push_back(node);
    }
  }
  return result;
}

}  // namespace sdfuse::core::cpu
