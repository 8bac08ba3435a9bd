#include "analysis/dataflow/dataflow.h"

#include <algorithm>
#include <boost/graph/breadth_first_search.hpp>
#include <boost/range/iterator_range.hpp>
#include <optional>
#include <tuple>

#include "analysis/dataflow/dag.h"
#include "analysis/dependence.h"
#include "graph/kinds.h"

namespace sdfuse::core {
namespace {

// After this many writers of one array, the next counts as conflicting with everything. That keeps the graph linear in
// size. The higher limit is for writers of disjoint parts, which would otherwise lose their independence.
constexpr std::size_t kMostOverlappingWriters = 8;
constexpr std::size_t kMostDisjointWriters = 512;

Dataflow::Edge edge_between(const Dataflow::User& first, const Dataflow::User& second) {
  using Kind = Dataflow::Edge::Kind;
  const Kind kind = first.storage->writes.empty() ? Kind::Anti : second.storage->is_read() ? Kind::Flow : Kind::Output;
  return {first.position, second.position, kind, second.storage};
}

}  // namespace

Dataflow::Dataflow(const Body& body) : body_(body) {
  for (const NodePtr& node : body.nodes) effects_.push_back(std::make_shared<const Effects>(node));
  find_users();
}

Dataflow::Dataflow(Body body, std::vector<std::shared_ptr<const Effects>> effects, Solver& solver, Facts facts)
    : body_(std::move(body)), effects_(std::move(effects)), solver_(&solver), facts_(std::move(facts)) {
  find_users();
}

void Dataflow::find_users() {
  for (const ContainerPtr& local : body_.locals) locals_.insert(local->name);
  for (std::size_t position = 0; position < size(); ++position) {
    if (breaks_out(*body_.nodes[position])) exits_.push_back(position);
    for (const StorageEffects& storage : effects(position).storages()) {
      const auto [entry, is_new] = numbers_.try_emplace(storage.storage, users_.size());
      if (is_new) users_.emplace_back();
      users_[entry->second].push_back({position, &storage});
    }
  }
}

const Dataflow::Users* Dataflow::users_of(const std::string& storage) const {
  const auto found = numbers_.find(storage);
  return found == numbers_.end() ? nullptr : &users_[found->second];
}

bool Dataflow::may_leave_between(std::size_t from, std::size_t to) const {
  const auto exit = std::ranges::lower_bound(exits_, from);
  return exit != exits_.end() && *exit <= to;
}

bool Dataflow::must_precede(const User& earlier, const User& later) const {
  // What a node in between writes orders all three anyway.
  const Setting setting{*solver_, facts_, [&](const Container& other) {
                          return effects(earlier.position).changes(other) || effects(later.position).changes(other);
                        }};
  return must_keep_order(setting, *earlier.storage, *later.storage);
}

// A fence is a writer that follows all users before it, and so stands for them.
void Dataflow::add_storage_edges(const Users& users) const {
  std::optional<User> fence;
  Users writers;
  Users readers;
  for (const User& user : users) {
    const bool is_writer = !user.storage->writes.empty();
    const bool must_fence = is_writer && (solver_ == nullptr || user.storage->container->is_scalar() ||
                                          writers.size() >= kMostDisjointWriters);
    Users before;
    for (const User& earlier : writers) {
      if (!must_fence && must_precede(earlier, user)) before.push_back(earlier);
    }
    const bool is_fence = must_fence || (is_writer && before.size() >= kMostOverlappingWriters);
    if (is_fence) before = writers;
    for (std::size_t i = 0; is_writer && i < readers.size(); ++i) {
      if (is_fence || must_precede(readers[i], user)) before.push_back(readers[i]);
    }
    if (fence) before.push_back(*fence);
    for (const User& earlier : before) edges_.push_back(edge_between(earlier, user));

    if (is_fence) {
      fence = user;
      writers.clear();
      readers.clear();
    } else {
      (is_writer ? writers : readers).push_back(user);
    }
  }
}

void Dataflow::add_control_edges() const {
  std::optional<std::size_t> last_call;
  std::optional<std::size_t> last_exit;
  for (std::size_t position = 0; position < size(); ++position) {
    const Node& node = *body_.nodes[position];
    const bool is_exit = breaks_out(node) || node.as<Barrier>() != nullptr;
    std::set<std::size_t> before;
    if (last_call && effects(position).has_call()) before.insert(*last_call);
    if (last_exit) before.insert(*last_exit);
    for (std::size_t earlier = last_exit.value_or(0); is_exit && earlier < position; ++earlier) before.insert(earlier);
    for (const std::size_t earlier : before) edges_.push_back({earlier, position, Edge::Kind::Control, nullptr});
    if (effects(position).has_call()) last_call = position;
    if (is_exit) last_exit = position;
  }
}

const Dag& Dataflow::dag() const {
  if (dag_) return *dag_;
  for (const Users& users : users_) add_storage_edges(users);
  add_control_edges();
  std::ranges::stable_sort(edges_, {}, [](const Edge& edge) { return std::tuple(edge.to, edge.from); });
  auto dag = std::make_shared<Dag>(size());
  for (const Edge& edge : edges_) boost::add_edge(edge.from, edge.to, *dag);
  return *(dag_ = std::move(dag));
}

const std::vector<Dataflow::Edge>& Dataflow::edges() const {
  dag();
  return edges_;
}

std::vector<std::size_t> Dataflow::predecessors(std::size_t position) const {
  const auto [begin, end] = boost::inv_adjacent_vertices(position, dag());
  return {begin, end};
}

std::set<std::size_t> Dataflow::with_followers(const std::set<std::size_t>& positions) const {
  std::set<std::size_t> reached;
  std::vector<boost::default_color_type> colors(size());
  boost::queue<std::size_t> queue;
  const auto note = boost::write_property(boost::typed_identity_property_map<std::size_t>(),
                                          std::inserter(reached, reached.end()), boost::on_discover_vertex());
  boost::breadth_first_search(static_cast<const Dag::adjacency_list&>(dag()), positions.begin(), positions.end(), queue,
                              boost::make_bfs_visitor(note), colors.data());
  return reached;
}

// Positions are a topological order already.
std::vector<std::size_t> Dataflow::depths(const std::function<bool(std::size_t)>& counts) const {
  std::vector<std::size_t> result(size());
  for (const Edge& edge : edges()) {
    result[edge.to] = std::max(result[edge.to], result[edge.from] + (counts(edge.from) ? 1 : 0));
  }
  return result;
}

}  // namespace sdfuse::core
