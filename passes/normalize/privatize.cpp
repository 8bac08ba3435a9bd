#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <map>
#include <unordered_map>
#include <utility>

#include "passes/normalize/normalize.h"

// Scalars are put into static single assignment form. The versions that meet in a join that something reads are one
// live range. A range that is live at the head of a loop must be declared outside that loop.
namespace sdfuse::core {
namespace {

constexpr int kNone = -1;

struct Version {
  int scalar = kNone;
  std::vector<int> inputs;  // Of a join, or the old value of an update.
  int scope = kNone;        // The innermost scope that must see it.
  bool is_undefined = false;
};

struct ScopeInfo {
  int parent = kNone;
  int depth = 0;
};

bool is_candidate(const Container& container) { return container.is_scalar() && container.space == Space::Unassigned; }

struct StaticAssignment {
  std::vector<ContainerPtr> scalars;
  std::vector<int> home;  // Per scalar, the scope that declares it.
  std::unordered_map<std::string, int> numbers;
  std::vector<Version> versions;
  std::vector<ScopeInfo> scopes;
  std::vector<int> occurrences;  // The version at each memlet of a scalar, in the order of the walk.

  int common_scope(int a, int b) const {
    if (a == kNone || b == kNone) return std::max(a, b);
    while (a != b) {
      int& deeper = scopes[a].depth > scopes[b].depth ? a : b;
      deeper = scopes[deeper].parent;
    }
    return a;
  }
};

class VersionNumbering {
 public:
  StaticAssignment form;

  void walk(const Body& body, int parent) {
    const int scope = static_cast<int>(form.scopes.size());
    form.scopes.push_back({parent, parent == kNone ? 0 : form.scopes[parent].depth + 1});
    for (const ContainerPtr& local : body.locals) {
      if (!is_candidate(*local)) continue;
      const int scalar = static_cast<int>(form.scalars.size());
      form.numbers[local->name] = scalar;
      form.scalars.push_back(local);
      form.home.push_back(scope);
      current_.push_back(add({.scalar = scalar, .is_undefined = true}));
    }
    for (const NodePtr& node : body.nodes) walk(*node, scope);
  }

 private:
  using Values = std::map<int, int>;  // From scalar to version.

  int add(Version version) {
    form.versions.push_back(std::move(version));
    return static_cast<int>(form.versions.size()) - 1;
  }

  int number_of(const Expr& memlet) const {
    const auto found = memlet.operands().empty() ? form.numbers.find(memlet.name()) : form.numbers.end();
    return found == form.numbers.end() ? kNone : found->second;
  }

  // The scalars from outside that the node writes, with their versions before it.
  Values written_in(const Node& root) const {
    Values written;
    for_each_node(root, [&](const Node& node) {
      for_each_expr(node, [&](const Expr& expr, Use use) {
        const int scalar = writes(use) ? number_of(expr) : kNone;
        if (scalar != kNone) written.emplace(scalar, current_[scalar]);
      });
    });
    return written;
  }

  void own_memlets(const Node& node, int scope) {
    for_each_memlet(node, [&](const Expr& memlet, Use use) {
      const int scalar = number_of(memlet);
      if (scalar == kNone) return;
      if (writes(use))
        current_[scalar] = add({scalar, reads(use) ? std::vector{current_[scalar]} : std::vector<int>{}});
      Version& version = form.versions[current_[scalar]];
      version.scope = form.common_scope(version.scope, scope);
      form.occurrences.push_back(current_[scalar]);
    });
  }

  void walk(const Node& node, int scope) {
    if (node.as<While>() == nullptr) own_memlets(node, scope);
    if (const auto* branch = node.as<Branch>()) {
      const Values before = written_in(node);
      walk(branch->then, scope);
      Values after_then;
      for (const auto& [scalar, version] : before) after_then[scalar] = std::exchange(current_[scalar], version);
      walk(branch->otherwise, scope);
      for (const auto& [scalar, version] : after_then) current_[scalar] = add({scalar, {version, current_[scalar]}});
    } else if (const auto* pack = node.as<Pack>()) {
      for (const NodePtr& member : pack->members.nodes) walk(*member, scope);
    } else if (node.as<Break>() != nullptr) {
      for (const auto& [scalar, exit] : exits_.back()) form.versions[exit].inputs.push_back(current_[scalar]);
    } else if (node.as<Loop>() != nullptr || node.as<While>() != nullptr) {
      walk_loop(node, scope);
    }
  }

  void walk_loop(const Node& node, int scope) {
    Values heads = written_in(node);
    Values exits;
    for (auto& [scalar, version] : heads) {
      current_[scalar] = version = add({scalar, {version}, scope});
      exits[scalar] = add({scalar, {version}});
    }
    if (node.as<While>() != nullptr) own_memlets(node, scope);
    exits_.push_back(exits);
    walk(*bodies_of(node).front(), scope);
    exits_.pop_back();
    for (const auto& [scalar, head] : heads)
      form.versions[head].inputs.push_back(std::exchange(current_[scalar], exits[scalar]));
  }

  std::vector<int> current_;
  std::vector<Values> exits_;
};

class Privatizer {
 public:
  Privatizer(StaticAssignment form, NameSupply& names) : form_(std::move(form)), ranges_(form_.versions.size()) {
    std::vector<int> scope_of(form_.versions.size(), kNone);
    for (const int version : join_live_versions()) {
      int& scope = scope_of[ranges_.find_set(version)];
      scope = form_.common_scope(scope, form_.versions[version].scope);
    }
    containers_.resize(form_.versions.size());
    newcomers_.resize(form_.scopes.size());
    stays_.resize(form_.scalars.size());
    std::vector<bool> is_name_taken(form_.scalars.size());
    for (const int version : form_.occurrences) {
      const std::size_t range = ranges_.find_set(version);
      if (containers_[range]) continue;
      const int scalar = form_.versions[version].scalar;
      const bool is_first = !is_name_taken[scalar];
      is_name_taken[scalar] = true;
      containers_[range] = is_first ? form_.scalars[scalar] : renamed(*form_.scalars[scalar], names);
      if (is_first && scope_of[range] == form_.home[scalar]) {
        stays_[scalar] = true;
      } else {
        newcomers_[scope_of[range]].push_back(containers_[range]);
      }
    }
  }

  Body rewrite(const Body& body) {
    const std::vector<ContainerPtr>& newcomers = newcomers_[next_scope_++];
    Body result;
    for (const ContainerPtr& local : body.locals) {
      if (!is_candidate(*local) || stays_[form_.numbers.at(local->name)]) result.locals.push_back(local);
    }
    result.locals.insert(result.locals.end(), newcomers.begin(), newcomers.end());
    result.nodes = rewrite(body.nodes);
    return result;
  }

 private:
  static ContainerPtr renamed(Container scalar, NameSupply& names) {
    scalar.name = names.fresh(scalar.name);
    return make_container(std::move(scalar));
  }

  std::vector<int> join_live_versions() {
    std::vector<bool> is_live(form_.versions.size());
    std::vector<int> live;
    const auto reach = [&](int version) {
      if (!is_live[version]) live.push_back(version);
      is_live[version] = true;
    };
    std::ranges::for_each(form_.occurrences, reach);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
    for (std::size_t i = 0; i < live.size(); ++i) {
      for (const int input : form_.versions[live[i]].inputs) {
        if (form_.versions[input].is_undefined) continue;
        ranges_.union_set(live[i], input);
        reach(input);
      }
    }
    return live;
  }

  std::vector<NodePtr> rewrite(std::vector<NodePtr> nodes) {
    for (NodePtr& node : nodes) {
      node = map_exprs(node, [&](const Expr& expr, Use) { return rewrite(expr); });
      const bool is_pack = node->as<Pack>() != nullptr;
      node = map_bodies(node,
                        [&](const Body& body) { return is_pack ? Body{.nodes = rewrite(body.nodes)} : rewrite(body); });
    }
    return nodes;
  }

  Expr rewrite(const Expr& expr) {
    if (!expr.has_load()) return expr;
    if (!expr.operands().empty()) return map_operands(expr, [&](const Expr& operand) { return rewrite(operand); });
    if (!form_.numbers.contains(expr.name())) return expr;
    const ContainerPtr& container = containers_[ranges_.find_set(form_.occurrences[next_occurrence_++])];
    return container->name == expr.name() ? expr : Expr::load(container);
  }

  StaticAssignment form_;
  boost::disjoint_sets_with_storage<> ranges_;
  std::vector<ContainerPtr> containers_;              // Per live range.
  std::vector<std::vector<ContainerPtr>> newcomers_;  // Per scope.
  std::vector<bool> stays_;                           // Per scalar.
  std::size_t next_scope_ = 0;
  std::size_t next_occurrence_ = 0;
};

}  // namespace

Body privatize_scalars(const Body& body, NameSupply& names) {
  VersionNumbering numbering;
  numbering.walk(body, kNone);
  return Privatizer(std::move(numbering.form), names).rewrite(body);
}

}  // namespace sdfuse::core
