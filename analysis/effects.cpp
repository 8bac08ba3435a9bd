#include "analysis/effects.h"

#include <algorithm>

#include "graph/kinds.h"

namespace sdfuse::core {
namespace {

// It walks the shorter list.
template <typename Test>
bool any_written(const Effects& writer, const Effects& other, const Test& test) {
  const bool walks_writer = writer.storages().size() <= other.storages().size();
  return std::ranges::any_of((walks_writer ? writer : other).storages(), [&](const StorageEffects& storage) {
    const StorageEffects* written = walks_writer ? &storage : writer.find(storage.storage);
    const StorageEffects* met = walks_writer ? other.find(storage.storage) : &storage;
    return written != nullptr && met != nullptr && !written->writes.empty() && test(*met);
  });
}

void add_containers(const std::vector<Site>& sites, Containers& containers) {
  for (const Site& site : sites) containers.try_emplace(site.memlet.name(), site.memlet.container());
}

}  // namespace

std::vector<const Scope*> scopes_of(const Site& site) {
  std::vector<const Scope*> scopes(site.scope != nullptr ? site.scope->depth : 0);
  for (const Scope* scope = site.scope; scope != nullptr; scope = scope->parent) scopes[scope->depth - 1] = scope;
  return scopes;
}

std::vector<const Loop*> loops_of(const Site& site) {
  std::vector<const Loop*> loops;
  for (const Scope* scope = site.scope; scope != nullptr; scope = scope->parent) {
    if (const auto* loop = scope->node->as<Loop>()) loops.push_back(loop);
  }
  std::ranges::reverse(loops);
  return loops;
}

std::vector<const Site*> StorageEffects::sites() const {
  std::vector<const Site*> all;
  all.reserve(reads.size() + writes.size());
  for (const Site& site : reads) all.push_back(&site);
  for (const Site& site : writes) all.push_back(&site);
  std::ranges::inplace_merge(all, all.begin() + std::ssize(reads), {}, &Site::order);
  return all;
}

bool StorageEffects::is_read() const {
  return !reads.empty() || std::ranges::any_of(writes, [](const Site& site) { return core::reads(site.use); });
}

const std::string& storage_of(const Container& container) {
  static const std::string kAliased;
  return container.may_alias ? kAliased : container.name;
}

Effects::Effects(const NodePtr& node) : Effects(Body{.nodes = {node}}) {}

Effects::Effects(Body body) : root_(std::move(body)) {
  for (const NodePtr& node : root_.nodes) collect(*node, nullptr);
}

Effects Effects::of_scope(const Body& body) {
  Effects effects{Body{}};
  effects.append(body);
  return effects;
}

Effects Effects::with_locals(const Body& body, const std::function<bool(const Container&)>& is_left_out) {
  Effects effects{Body{}};
  for_each_local(body, [&](const ContainerPtr& local) {
    if (is_left_out(*local)) effects.inner_.insert(local->name);
  });
  effects.lists_locals_ = true;
  effects.append(body);
  return effects;
}

void Effects::append(const Body& scope) {
  core::append(root_, scope);
  collect(scope, nullptr);
}

Containers Effects::used() const {
  Containers containers = written();
  for (const StorageEffects& storage : storages_) add_containers(storage.reads, containers);
  return containers;
}

Containers Effects::written() const {
  Containers containers;
  for (const StorageEffects& storage : storages_) add_containers(storage.writes, containers);
  return containers;
}

const StorageEffects* Effects::find(const std::string& storage) const {
  const auto found = positions_.find(storage);
  return found == positions_.end() ? nullptr : &storages_[found->second];
}

bool Effects::changes(const Container& container) const {
  const StorageEffects* effects = find(container);
  return effects != nullptr ? !effects->writes.empty() : inner_.contains(container.name);
}

bool Effects::changes(const Expr& expr) const {
  return expr.has_load() &&
         any_part(expr, [&](const Expr& part) { return part.is(Op::Load) && changes(*part.container()); });
}

void Effects::collect(const Body& body, const Scope* scope) {
  for (const ContainerPtr& local : body.locals) {
    if (!lists_locals_) inner_.insert(local->name);
  }
  for (const NodePtr& node : body.nodes) collect(*node, scope);
}

void Effects::collect(const Node& node, const Scope* scope) {
  const auto enter = [&](bool otherwise) {
    const Scope inner{scope, &node, otherwise, scope != nullptr ? scope->depth + 1 : 1};
    return scopes_.emplace_back(std::make_unique<Scope>(inner)).get();
  };
  has_call_ = has_call_ || node.as<Call>() != nullptr;
  const Control control = control_of(node);
  const Scope* own_scope = control == Control::Tested ? enter(false) : scope;
  for_each_memlet(node, [&](const Expr& memlet, Use use) {
    if (inner_.contains(memlet.name())) return;
    const std::string& storage = storage_of(*memlet.container());
    const auto [entry, is_new] = positions_.try_emplace(storage, storages_.size());
    if (is_new) storages_.push_back({.storage = storage, .container = memlet.container()});
    StorageEffects& effects = storages_[entry->second];
    (writes(use) ? effects.writes : effects.reads).push_back({memlet, use, &node, own_scope, next_order_++});
  });
  const bool opens_scope = control == Control::Counted || control == Control::Choice;
  bool otherwise = false;
  for (const Body* body : bodies_of(node)) {
    collect(*body, opens_scope ? enter(otherwise) : own_scope);
    otherwise = true;
  }
}

bool feeds(const Effects& writer, const Effects& reader) {
  return any_written(writer, reader, [](const StorageEffects& met) { return met.is_read(); });
}

bool disturbs(const Effects& writer, const Effects& other) {
  return any_written(writer, other, [](const StorageEffects&) { return true; });
}

}  // namespace sdfuse::core
