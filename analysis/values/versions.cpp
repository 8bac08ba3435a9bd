#include "analysis/values/versions.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/values/flow.h"
#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

class VersionNumbering : public FlowWalk {
 public:
  explicit VersionNumbering(std::function<bool(const Container&)> is_tracked) : is_tracked_(std::move(is_tracked)) {}

  Versions form;

  Body walk(const Body& body) override {
    const int parent = std::exchange(scope_, static_cast<int>(form.scopes.size()));
    form.scopes.push_back({parent, parent == Versions::kNone ? 0 : form.scopes[parent].depth + 1});
    for (const ContainerPtr& local : body.locals) {
      if (local->is_scalar() && is_tracked_(*local)) declare(local);
    }
    Body same = FlowWalk::walk(body);
    scope_ = parent;
    return same;
  }

  void declare(const ContainerPtr& local) {
    const int scalar = static_cast<int>(form.scalars.size());
    form.numbers[local->name] = scalar;
    form.scalars.push_back(local);
    form.home.push_back(scope_);
    current_.push_back(add({.scalar = scalar, .is_undefined = true}));
  }

 private:
  using ByScalar = std::map<int, int>;

  int add(Versions::Version version) {
    form.versions.push_back(std::move(version));
    return static_cast<int>(form.versions.size()) - 1;
  }

  int number_of(const Expr& memlet) const {
    const auto found = memlet.operands().empty() ? form.numbers.find(memlet.name()) : form.numbers.end();
    return found == form.numbers.end() ? Versions::kNone : found->second;
  }

  // The scalars from outside that the node writes, with their versions before it.
  ByScalar written_in(const Node& root) const {
    ByScalar written;
    for_each_node(root, [&](const Node& node) {
      for_each_expr(node, [&](const Expr& expr, Use use) {
        const int scalar = writes(use) ? number_of(expr) : Versions::kNone;
        if (scalar != Versions::kNone) written.emplace(scalar, current_[scalar]);
      });
    });
    return written;
  }

  NodePtr evaluate(const NodePtr& node) override {
    const std::size_t first = form.occurrences.size();
    for_each_memlet(*node, [&](const Expr& memlet, Use use) {
      const int scalar = number_of(memlet);
      if (scalar == Versions::kNone) return;
      int& current = current_[scalar];
      if (writes(use)) current = add({scalar, reads(use) ? std::vector{current} : std::vector<int>{}});
      Versions::Version& version = form.versions[current];
      version.scope = form.common_scope(version.scope, scope_);
      for (std::size_t i = first; use == Use::Write && i < form.occurrences.size(); ++i)
        form.occurrences[i].feeds = current;
      form.occurrences.push_back({current, reads(use)});
    });
    return node;
  }

  NodePtr choose(const NodePtr& node) override {
    ByScalar other_arm = written_in(*node);
    walk(node->as<Branch>()->then);
    for (auto& [scalar, version] : other_arm) std::swap(version, current_[scalar]);
    walk(node->as<Branch>()->otherwise);
    for (const auto& [scalar, version] : other_arm) current_[scalar] = add({scalar, {version, current_[scalar]}});
    return node;
  }

  NodePtr repeat(const NodePtr& loop) override {
    ByScalar heads = written_in(*loop);
    ByScalar exits;
    for (auto& [scalar, version] : heads) {
      current_[scalar] = version = add({scalar, {version}, scope_});
      exits[scalar] = add({scalar, {version}});
    }
    const ByScalar* outer = std::exchange(exits_, &exits);
    FlowWalk::repeat(loop);
    exits_ = outer;
    for (const auto& [scalar, head] : heads) {
      form.versions[head].inputs.push_back(std::exchange(current_[scalar], exits[scalar]));
    }
    return loop;
  }

  void leave() override {
    for (const auto& [scalar, exit] : *exits_) form.versions[exit].inputs.push_back(current_[scalar]);
  }

  std::function<bool(const Container&)> is_tracked_;
  int scope_ = Versions::kNone;
  std::vector<int> current_;
  const ByScalar* exits_ = nullptr;  // The joins after the innermost loop.
};

}  // namespace

Versions Versions::of(const Body& body, const std::function<bool(const Container&)>& is_tracked) {
  VersionNumbering numbering(is_tracked);
  numbering.walk(body);
  return std::move(numbering.form);
}

Versions Versions::of(const Body& body, const std::vector<ContainerPtr>& scalars) {
  VersionNumbering numbering([](const Container&) { return false; });
  for (const ContainerPtr& scalar : scalars) numbering.declare(scalar);
  numbering.walk(body);
  return std::move(numbering.form);
}

int Versions::common_scope(int a, int b) const {
  if (a == kNone || b == kNone) return std::max(a, b);
  while (a != b) {
    int& deeper = scopes[a].depth > scopes[b].depth ? a : b;
    deeper = scopes[deeper].parent;
  }
  return a;
}

std::vector<int> Versions::flowing_into(const std::function<bool(const Occurrence&)>& is_root) const {
  std::vector<bool> is_reached(versions.size());
  std::vector<int> reached;
  const auto reach = [&](int version) {
    if (!is_reached[version]) reached.push_back(version);
    is_reached[version] = true;
  };
  std::multimap<int, int> operands;
  for (const Occurrence& occurrence : occurrences) {
    if (is_root(occurrence)) {
      reach(occurrence.version);
    } else if (occurrence.feeds != kNone) {
      operands.emplace(occurrence.feeds, occurrence.version);
    }
  }
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const int input : versions[reached[i]].inputs) {
      if (!versions[input].is_undefined) reach(input);
    }
    for (auto [operand, end] = operands.equal_range(reached[i]); operand != end; ++operand) reach(operand->second);
  }
  return reached;
}

}  // namespace sdfuse::core
