#include "passes/loops/held.h"

#include <algorithm>

#include "analysis/dependence.h"
#include "graph/make.h"

namespace sdfuse::core {

std::vector<Expr> fixed_elements(const StorageEffects& storage, const std::function<bool(const Expr&)>& is_fixed) {
  if (storage.container->may_alias) return {};
  std::vector<Expr> elements;
  for (const Site* site : storage.sites()) {
    const Expr& element = site->memlet;
    if (site->use != Use::Value && site->use != Use::Write) return {};
    if (std::ranges::count(elements, element) > 0) continue;
    if (!std::ranges::all_of(element.operands(), is_fixed) ||
        !std::ranges::all_of(elements, [&](const Expr& other) { return are_apart(element, other); })) {
      return {};
    }
    elements.push_back(element);
  }
  return elements;
}

std::optional<Body> with_targets_in_scalars(const Body& body, const Origin& origin, NameSupply& names) {
  const auto is_fixed = [&](const Expr& subscript) {
    return !subscript.has_load() && !any_node(body, [&](const Node& node) {
      return node.as<Loop>() != nullptr && mentions(subscript, node.as<Loop>()->index);
    });
  };
  const Effects effects = Effects::of_scope(body);
  Body result;
  Body middle = body;
  Body stores;
  for (const StorageEffects& storage : effects.storages()) {
    if (storage.writes.empty()) continue;
    const std::vector<Expr> elements = fixed_elements(storage, is_fixed);
    if (elements.empty()) return std::nullopt;
    const std::vector<const Site*> sites = storage.sites();
    for (const Expr& element : elements) {
      if (std::ranges::count(storage.writes, element, &Site::memlet) == 0) continue;
      const Expr held =
          Expr::load(result.locals.emplace_back(make_transient(names.fresh(element.name() + "_held"), element.type())));
      if (reads((*std::ranges::find(sites, element, &Site::memlet))->use))
        result.nodes.push_back(assignment(origin, held, element));
      middle = rewrite_memlets(middle, [&](const Expr& memlet) { return memlet == element ? held : memlet; });
      stores.nodes.push_back(assignment(origin, element, held));
    }
  }
  append(result, middle);
  append(result, stores);
  return result;
}

}  // namespace sdfuse::core
