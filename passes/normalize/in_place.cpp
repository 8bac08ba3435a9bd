#include "passes/normalize/in_place.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "analysis/dependence.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "graph/names.h"
#include "graph/traverse.h"
#include "passes/normalize/independent.h"

namespace sdfuse::core {
namespace {

bool is_unordered_loop(const Node& node) { return is_map(node) || is_asserted(node); }

bool has_unordered_parts(const Node& node) {
  return node.as<Pack>() != nullptr || node.as<MatMul>() != nullptr || node.as<Call>() != nullptr;
}

std::vector<const Node*> common_scopes(const Site& a, const Site& b) {
  const std::vector<const Scope*> scopes = scopes_of(a);
  const auto end = std::ranges::mismatch(scopes, scopes_of(b)).in1;
  std::vector<const Node*> nodes;
  std::transform(scopes.begin(), end, std::back_inserter(nodes), [](const Scope* scope) { return scope->node; });
  return nodes;
}

/// The accesses of one unordered node to the two arguments, as if they were one.
class SharedAccesses {
 public:
  SharedAccesses(const NodePtr& node, const ContainerPtr& merged, const std::string& dropped, Solver& solver)
      : node_(*node), effects_(node), setting_{solver, no_facts_, [=, this](const Container& container) {
                                                 return container.name == merged->name || container.name == dropped ||
                                                        effects_.changes(container);
                                               }} {
    for (const StorageEffects& storage : effects_.storages()) {
      for (const Site* site : storage.sites()) {
        const std::string& name = site->memlet.name();
        if (name != merged->name && name != dropped) continue;
        sites_.at(name == dropped ? 1 : 0).emplace_back(*site).memlet = Expr::load(merged, site->memlet.operands());
      }
    }
  }

  bool have_a_race() const {
    const bool is_opaque = any_node(node_, has_unordered_parts);
    return any_pair([&](const Site& a, const Site& b) { return is_opaque || cross(a, b); });
  }

  /// Which of the two is only read, and never after the same iteration has written the element.
  std::optional<bool> copyable_side() const {
    const auto is_written = [](const std::vector<Site>& sites) {
      return std::ranges::any_of(sites, [](const Site& site) { return writes(site.use); });
    };
    const bool second_is_read = is_written(sites_[0]);
    if (second_is_read && is_written(sites_[1])) return std::nullopt;
    const bool is_hidden =
        any_pair([&](const Site& a, const Site& b) { return second_is_read ? may_see(b, a) : may_see(a, b); });
    return is_hidden ? std::nullopt : std::optional(second_is_read);
  }

 private:
  template <typename Test>
  bool any_pair(const Test& test) const {
    return std::ranges::any_of(sites_[0], [&](const Site& a) {
      return std::ranges::any_of(sites_[1],
                                 [&](const Site& b) { return (writes(a.use) || writes(b.use)) && test(a, b); });
    });
  }

  bool cross(const Site& a, const Site& b) const {
    std::vector<const Loop*> outer;
    for (const Node* scope : common_scopes(a, b)) {
      const auto* loop = scope->as<Loop>();
      if (is_unordered_loop(*scope)) {
        Overlap overlap = Overlap::within(setting_, a, b, outer);
        overlap.restrict(negation(equal(index_of(*loop), overlap.at_second(index_of(*loop)))));
        if (!overlap.is_empty()) return true;
      }
      if (loop != nullptr) outer.push_back(loop);
    }
    return false;
  }

  bool may_see(const Site& read, const Site& write) const {
    std::vector<const Loop*> same;
    bool repeats = false;
    for (const Node* scope : common_scopes(read, write)) {
      repeats = repeats || (is_loop(*scope) && !is_unordered_loop(*scope));
      if (!repeats && is_unordered_loop(*scope)) same.push_back(scope->as<Loop>());
    }
    const bool is_later = read.node != write.node && read.order > write.order;
    return (repeats || is_later) && !Overlap::within(setting_, write, read, same).is_empty();
  }

  const Node& node_;
  Effects effects_;
  Facts no_facts_;
  Setting setting_;
  std::array<std::vector<Site>, 2> sites_;
};

class ArgumentMerger {
 public:
  ArgumentMerger(const Program& program, ContainerPtr merged, std::string dropped)
      : merged_(std::move(merged)), dropped_(std::move(dropped)), names_(program), solver_(program) {}

  Body with_copies(const Body& body) {
    Body result{.locals = body.locals};
    for (const NodePtr& node : body.nodes) {
      if (is_unordered_loop(*node) || has_unordered_parts(*node)) {
        append(result, without_races(node));
      } else {
        result.nodes.push_back(map_bodies(node, [&](const Body& inner) { return with_copies(inner); }));
      }
    }
    return result;
  }

 private:
  Body without_races(const NodePtr& node) {
    const SharedAccesses accesses(node, merged_, dropped_, solver_);
    if (!accesses.have_a_race()) return body_of({node});
    const std::optional<bool> second_is_read = accesses.copyable_side();
    if (!second_is_read) {
      throw Error(node->origin.location,
                  fmt::format("'{}' and '{}' cannot be one array: iterations in any order would share its elements",
                              merged_->name, dropped_));
    }
    const std::string& name = *second_is_read ? dropped_ : merged_->name;
    // Foreign code expects the strides.
    const ContainerPtr copy =
        make_container({.name = names_.fresh(name + "_before"),
                        .type = merged_->type,
                        .shape = merged_->shape,
                        .strides = node->as<Call>() != nullptr ? merged_->strides : std::vector<Expr>()});
    Body result = copy_elements(node->origin, copy, merged_, names_);
    result.locals.push_back(copy);
    append(result, replace_containers(body_of({node}), {{name, copy}}));
    return result;
  }

  ContainerPtr merged_;
  std::string dropped_;
  NameSupply names_;
  Solver solver_;
};

}  // namespace

Program with_arguments_merged(const Program& program, const std::string& kept, const std::string& dropped) {
  Program result = with_unique_names(program);
  const auto position_of = [&](const std::string& name) {
    const auto found = std::ranges::find(result.arguments, name, &Container::name);
    if (found == result.arguments.end()) throw Error(fmt::format("there is no argument '{}'", name));
    return found;
  };
  Container both = **position_of(kept);
  const ContainerPtr other = *position_of(dropped);
  const auto refuse = [&](const char* why) {
    throw Error(fmt::format("'{}' and '{}' cannot be one array: {}", kept, dropped, why));
  };
  if (kept == dropped) refuse("they are one argument");
  if (both.is_scalar() || other->is_scalar()) refuse("a scalar is no array");
  if (both.type != other->type || both.is_complex != other->is_complex) refuse("their types differ");
  if (both.rank() != other->rank()) refuse("their shapes differ");
  for (std::size_t d = 0; d < both.rank(); ++d) {
    const Expr agree = equal(both.shape[d], other->shape[d]);
    if (agree.is_false()) refuse("their shapes differ");
    if (!agree.is_true() && std::ranges::count(result.assumptions, agree) == 0) result.assumptions.push_back(agree);
  }
  if (both.role != other->role) both.role = Role::InOut;
  both.may_alias = both.may_alias && other->may_alias;
  const ContainerPtr merged = *position_of(kept) = make_container(std::move(both));
  const Body body = ArgumentMerger(result, merged, dropped).with_copies(result.body);
  result.body = replace_containers(body, {{kept, merged}, {dropped, merged}});
  result.arguments.erase(position_of(dropped));
  return result;
}

}  // namespace sdfuse::core
