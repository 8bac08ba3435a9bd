#include "viz/indices.h"

#include <algorithm>
#include <set>

#include "graph/names.h"
#include "graph/traverse.h"

namespace sdfuse::core::viz {
namespace {

bool is_index_within(const Node& root, const std::string& name) {
  return any_node(root, [&](const Node& node) { return node.as<Loop>() != nullptr && node.as<Loop>()->index == name; });
}

// `taken` holds the symbols, the containers, and the indices around the body.
Body renamed(Body body, std::set<std::string>& taken) {
  const auto rename_bodies = [&](const NodePtr& node) {
    return map_bodies(node, [&](const Body& inner) { return renamed(inner, taken); });
  };
  for (NodePtr& node : body.nodes) {
    if (node->as<Loop>() == nullptr) {
      node = rename_bodies(node);
      continue;
    }
    Loop loop = *node->as<Loop>();
    if (const std::string stem = stem_of(loop.index); !taken.contains(stem) && !is_index_within(*node, stem)) {
      loop.body = substitute(loop.body, {{loop.index, Expr::variable(stem)}});
      loop.index = stem;
    }
    const auto [index, is_new] = taken.insert(loop.index);
    node = rename_bodies(make_node(node->origin, std::move(loop)));
    if (is_new) taken.erase(index);
  }
  return body;
}

}  // namespace

Program with_plain_indices(Program program) {
  std::set<std::string> taken(program.symbols.begin(), program.symbols.end());
  for (const ContainerPtr& argument : program.arguments) taken.insert(argument->name);
  for_each_local(program.body, [&](const ContainerPtr& local) { taken.insert(local->name); });
  program.body = renamed(std::move(program.body), taken);
  return program;
}

}  // namespace sdfuse::core::viz
