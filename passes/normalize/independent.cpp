#include "passes/normalize/independent.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "analysis/liveness.h"
#include "analysis/scratch.h"
#include "analysis/updates.h"
#include "graph/make.h"
#include "graph/names.h"
#include "graph/print.h"
#include "passes/normalize/crossings.h"
#include "passes/normalize/flags.h"

namespace sdfuse::core {
namespace {

Body mark(const Body& body, const std::string& wanted, bool& is_found) {
  Body result = body;
  for (NodePtr& node : result.nodes) {
    node = map_bodies(node, [&](const Body& inner) { return mark(inner, wanted, is_found); });
    const auto* loop = node->as<Loop>();
    if (loop == nullptr ||
        (wanted != loop->index && wanted != fmt::format("{}@{}", loop->index, node->origin.location.line)))
      continue;
    is_found = true;
    Loop marked = *loop;
    marked.independent = !loop->is_map();
    node = make_node(node->origin, std::move(marked));
  }
  return result;
}

/// The containers that are tested for a break of this loop, or set just before one.
void find_exit_flags(const Body& body, std::set<std::string>& tested, std::set<const Node*>& before_exit) {
  const auto breaks = [](const Body* arm) {
    return std::ranges::any_of(arm->nodes, [](const NodePtr& node) { return node->as<Break>() != nullptr; });
  };
  for (const NodePtr& node : body.nodes) {
    if (breaks(&body)) before_exit.insert(node.get());
    if (node->as<Branch>() == nullptr) continue;
    for (const Body* arm : bodies_of(*node)) find_exit_flags(*arm, tested, before_exit);
    if (std::ranges::any_of(bodies_of(*node), breaks)) {
      for_each_memlet(*node, [&](const Expr& memlet, Use) { tested.insert(memlet.name()); });
    }
  }
}

/// `if c { A; break }; B` as `if c { A } else { B }`, for a body that runs once. Nothing if that needs B twice.
std::optional<Body> without_breaks(const Body& body) {
  const auto leaves = [](const NodePtr& node) { return breaks_out(*node); };
  const auto first = std::ranges::find_if(body.nodes, leaves);
  Body result{body.locals, {body.nodes.begin(), first}};
  if (first == body.nodes.end() || (*first)->as<Break>() != nullptr) return result;
  if ((*first)->as<Branch>() == nullptr) return std::nullopt;
  Branch branch = *(*first)->as<Branch>();
  const auto ends = [](const Body& arm) { return !arm.nodes.empty() && arm.nodes.back()->as<Break>() != nullptr; };
  if (first + 1 != body.nodes.end() && !ends(branch.then) && !ends(branch.otherwise)) return std::nullopt;
  append(ends(branch.then) ? branch.otherwise : branch.then, std::vector(first + 1, body.nodes.end()));
  const std::optional<Body> then = without_breaks(branch.then);
  const std::optional<Body> otherwise = without_breaks(branch.otherwise);
  if (!then || !otherwise) return std::nullopt;
  result.nodes.push_back(make_node((*first)->origin, Branch{branch.condition, *then, *otherwise}));
  return result;
}

class Speller {
 public:
  explicit Speller(const Program& program) : names_(program) {
    for_all_memlets(program.body, [&](const Expr& memlet, Use) { ++uses_[memlet.name()]; });
  }

  Body rewrite(const Body& body) {
    Body result{.locals = body.locals};
    for (const NodePtr& node : body.nodes) {
      // A loop may become several statements, which must keep their order.
      if (const auto* pack = node->as<Pack>(); pack != nullptr && any_node(*node, is_asserted)) {
        append(result, rewrite(pack->members));
        continue;
      }
      Body parts = is_asserted(*node) ? spell_out(node) : body_of({node});
      for (NodePtr& part : parts.nodes) part = map_bodies(part, [&](const Body& inner) { return rewrite(inner); });
      append(result, parts);
    }
    return result;
  }

 private:
  Body spell_out(const NodePtr& node) {
    const Loop& loop = *node->as<Loop>();
    const Effects effects(node);
    if (effects.has_call()) {
      throw Error(node->origin.location,
                  fmt::format("the loop over {} cannot be independent: calls of foreign code keep their order",
                              quote_name(loop.index)));
    }
    const Ownership ownership(loop);
    std::set<std::string> tested;
    std::set<const Node*> before_exit;
    find_exit_flags(loop.body, tested, before_exit);

    std::set<std::string> sums;
    std::set<std::string> flags;
    std::vector<Expr> exit_flags;
    for (const StorageEffects& storage : effects.storages()) {
      const bool is_seen_outside = storage.container->is_argument() || uses_[storage.storage] > storage.sites().size();
      if (ownership.is_per_iteration(storage) || !is_seen_outside || storage.container->may_alias) continue;
      const auto is_before_exit = [&](const Site& write) { return before_exit.contains(write.node); };
      const auto is_code = [&](const Site& write) {
        const auto* store = write.node->as<Tasklet>();
        return store != nullptr && !store->resolve && (is_before_exit(write) || store->value.is(Op::Constant));
      };
      const Expr element = only_element(storage, effects);
      if (reduction_of(storage)) {
        sums.insert(storage.storage);
      } else if (constant_stored(storage)) {
        flags.insert(storage.storage);
      } else if (element && std::ranges::all_of(storage.writes, is_code) &&
                 (tested.contains(storage.storage) || std::ranges::any_of(storage.writes, is_before_exit))) {
        flags.insert(storage.storage);
        exit_flags.push_back(element);
      }
    }
    const Body spelled =
        around(node->origin, loop, with_own_exit(node->origin, with_updates(loop.body, sums), exit_flags));
    return with_stores_gathered(spelled.nodes.front(), flags, names_);
  }

  // Each iteration works on its own copy of a flag, and stores it at its end if it has changed.
  Body with_own_exit(const Origin& origin, Body body, const std::vector<Expr>& flags) {
    if (!breaks_out(body)) return body;
    Body result;
    Body stores;
    for (const Expr& flag : flags) {
      const Expr own = Expr::load(result.locals.emplace_back(make_transient(names_.fresh(flag.name()), flag.type())));
      body = rewrite_memlets(body, [&](const Expr& memlet) { return memlet == flag ? own : memlet; });
      result.nodes.push_back(assignment(origin, own, flag));
      append(stores, guarded(origin, fold(Op::Ne, {own, flag}), body_of({assignment(origin, flag, own)})));
    }
    // Branches can run in vector lanes, which a loop that is left early around all else cannot.
    const std::optional<Body> branches = without_breaks(body);
    append(result,
           branches ? *branches : with_index_at(origin, names_.fresh("once"), Expr::integer(0), std::move(body)));
    append(result, stores);
    return result;
  }

  NameSupply names_;
  std::map<std::string, std::size_t> uses_;
};

class MapMaker {
 public:
  MapMaker(const Program& program, std::vector<Remark>& remarks)
      : scratch_(scratch_of(program.body)), names_(program), solver_(program), remarks_(remarks) {}

  Body rewrite(const Body& body) {
    Body result = body;
    for (NodePtr& node : result.nodes) {
      const auto found = scratch_.find(node.get());
      node = map_bodies(node, [&](const Body& inner) { return rewrite(inner); });
      if (found != scratch_.end()) node = as_map(node, found->second);
    }
    return result;
  }

  /// Most scratch has no values from before its loop, which shows once all loops have their own.
  Body without_needless_copies(const Body& body) const {
    std::set<std::string> written;
    for_all_memlets(body, [&](const Expr& memlet, Use use) {
      if (writes(use)) written.insert(memlet.name());
    });
    return rewrite_tasklets(body, [&](const NodePtr& node, const Tasklet& tasklet) {
      const bool copies_nothing = filled_.contains(tasklet.target.name()) && tasklet.value.is(Op::Load) &&
                                  !tasklet.value.container()->is_argument() && !written.contains(tasklet.value.name());
      return copies_nothing ? std::vector<NodePtr>() : std::vector{node};
    });
  }

 private:
  NodePtr as_map(const NodePtr& node, const std::set<std::string>& scratch) {
    Loop map = *node->as<Loop>();
    const Effects effects(node);
    const Facts none;
    const Setting setting = setting_in(effects, solver_, none);
    std::vector<ContainerPtr> shared;
    shared.reserve(scratch.size());
    for (const std::string& name : scratch) {
      // A loop inside may have taken it already.
      if (const StorageEffects* storage = effects.find(name)) shared.push_back(storage->container);
    }
    const Body own = with_own_copies(map.body, shared, names_);

    Body body{.locals = own.locals};
    std::vector<std::string> unproved;
    for (std::size_t i = 0; i < shared.size(); ++i) {
      if (exposed_read(setting, *effects.find(*shared[i]), 1) == nullptr) continue;
      append(body, copy_elements(node->origin, own.locals[i], shared[i], names_));
      filled_.insert(own.locals[i]->name);
      unproved.push_back(quote_name(shared[i]->name));
    }
    append(body, own.nodes);
    remarks_.push_back({Rule::Parallelize, describe(*node) + " is a map by assertion", {node->origin}});
    if (!unproved.empty())
      remarks_.back().message += fmt::format(", which is trusted for {}", fmt::join(unproved, ", "));
    map.kind = LoopKind::Map;
    map.independent = false;
    return around(node->origin, std::move(map), std::move(body)).nodes.front();
  }

  Scratch scratch_;
  NameSupply names_;
  Solver solver_;
  std::vector<Remark>& remarks_;
  std::set<std::string> filled_;
};

}  // namespace

bool is_asserted(const Node& node) { return node.as<Loop>() != nullptr && node.as<Loop>()->independent; }

Program with_loops_marked(const Program& program, const std::vector<std::string>& loops) {
  Program result = program;
  for (const std::string& wanted : loops) {
    bool is_found = false;
    result.body = mark(result.body, wanted, is_found);
    if (!is_found)
      throw Error(fmt::format("'{}' names no loop to be independent; explain gives each as INDEX@LINE", wanted));
  }
  return result;
}

Program with_assertions_spelled_out(const Program& program) {
  if (!any_node(program.body, is_asserted)) return program;
  Program result = with_unique_names(program);
  result.body = Speller(result).rewrite(result.body);
  return result;
}

Program with_asserted_maps(const Program& spelled_out, std::vector<Remark>& remarks) {
  if (!any_node(spelled_out.body, is_asserted)) return spelled_out;
  Program result = spelled_out;
  MapMaker maker(spelled_out, remarks);
  result.body = maker.without_needless_copies(maker.rewrite(spelled_out.body));
  return result;
}

}  // namespace sdfuse::core
