#include "viz/connect.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/dataflow/dataflow.h"
#include "analysis/dataflow/memlets.h"
#include "viz/labels.h"

namespace sdfuse::core::viz {
namespace {

// A step with more inputs or outputs than this has them in one access node.
constexpr std::size_t kMostSeparate = 4;
// On a sheet with more steps than this, each reader of an outside value gets its own access node, to spare long edges.
constexpr std::size_t kMostSharing = 4;
// A sheet with more memlets than this is a thicket.
constexpr std::size_t kMostMemlets = 48;

using MemletList = std::vector<const Memlet*>;
// Both hold the latest box first, so that an edge comes after those that imply it.
using Inputs = std::map<std::size_t, MemletList, std::greater<>>;  // By access node.
using Predecessors = std::set<std::size_t, std::greater<>>;

/// The current value of a container.
struct Version {
  std::optional<std::size_t> access;  ///< The box that shows it.
  bool is_from_outside = true;
};

class Connector {
 public:
  explicit Connector(const std::vector<Member>& steps) : shares_inputs_(steps.size() <= kMostSharing) {
    std::size_t memlets = 0;
    for (const Member& step : steps) memlets += step.movement.reads.size() + step.movement.writes.size();
    is_thicket_ = memlets > kMostMemlets;
  }

  void add(Member step) {
    const Inputs inputs = gather_inputs(step.movement.reads);
    const std::size_t box = add_box(std::move(step.box));
    for (const auto& [access, memlets] : inputs) {
      if (is_thicket_ && ancestors_[box].contains(access)) continue;
      add_edge(memlet_edge(sheet_.boxes[access], memlets), access, box);
    }
    for (const std::size_t other : must_follow(step)) {
      if (!ancestors_[box].contains(other)) add_edge({}, other, box);
    }
    add_outputs(step.movement.writes, box);
    steps_.push_back(box);
  }

  Sheet take() { return std::move(sheet_); }

 private:
  std::size_t add_box(Box box) {
    sheet_.boxes.push_back(std::move(box));
    ancestors_.emplace_back();
    return sheet_.boxes.size() - 1;
  }

  void add_edge(Edge edge, std::size_t from, std::size_t to) {
    edge.from = from;
    edge.to = to;
    sheet_.edges.push_back(std::move(edge));
    ancestors_[to].insert(from);
    ancestors_[to].insert(ancestors_[from].begin(), ancestors_[from].end());
  }

  std::vector<MemletList> bundles_of(const MemletList& memlets) const {
    if (memlets.size() > (is_thicket_ ? 1 : kMostSeparate)) return {memlets};
    std::vector<MemletList> bundles;
    for (const Memlet* memlet : memlets) bundles.push_back({memlet});
    return bundles;
  }

  Inputs gather_inputs(const Memlets& reads) {
    Inputs inputs;
    MemletList unshown;
    for (const auto& [name, memlet] : reads) {
      const Version& version = versions_[name];
      const bool is_shown = version.access && (shares_inputs_ || !version.is_from_outside);
      (is_shown ? inputs[*version.access] : unshown).push_back(&memlet);
    }
    for (const MemletList& bundle : bundles_of(unshown)) {
      const std::size_t access = add_box(access_box(bundle));
      inputs[access] = bundle;
      if (bundle.size() == 1) versions_[bundle[0]->container->name].access = access;
    }
    return inputs;
  }

  // A writer is followed through the access node of its value.
  Predecessors must_follow(const Member& step) {
    Predecessors earlier;
    for (const Dataflow::Edge& edge : step.follows) {
      const bool has_value = edge.kind == Dataflow::Edge::Kind::Flow || edge.kind == Dataflow::Edge::Kind::Output;
      const Version* version = has_value ? &versions_[edge.storage->storage] : nullptr;
      earlier.insert(version != nullptr && !version->is_from_outside ? *version->access : steps_[edge.from]);
    }
    return earlier;
  }

  void add_outputs(const Memlets& writes, std::size_t box) {
    MemletList memlets;
    for (const auto& [name, memlet] : writes) memlets.push_back(&memlet);
    for (const MemletList& bundle : bundles_of(memlets)) {
      const std::size_t access = add_box(access_box(bundle));
      add_edge(memlet_edge(sheet_.boxes[access], bundle), box, access);
      for (const Memlet* memlet : bundle) versions_[memlet->container->name] = {access, false};
    }
  }

  bool shares_inputs_;
  bool is_thicket_;
  Sheet sheet_;
  std::vector<std::set<std::size_t>> ancestors_;  // Of each box.
  std::map<std::string, Version> versions_;
  std::vector<std::size_t> steps_;
};

}  // namespace

Sheet connect(std::vector<Member> steps) {
  Connector connector(steps);
  for (Member& step : steps) connector.add(std::move(step));
  return connector.take();
}

}  // namespace sdfuse::core::viz
