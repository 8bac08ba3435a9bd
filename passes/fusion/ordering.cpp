#include "passes/fusion/ordering.h"

#include <algorithm>
#include <boost/graph/adjacency_list.hpp>
#include <boost/pending/disjoint_sets.hpp>
#include <list>
#include <unordered_set>

#include "analysis/dependence.h"

namespace sdfuse::core {
namespace {

using Dag = boost::adjacency_list<boost::setS, boost::vecS, boost::bidirectionalS>;

// After this many writers of one array, the next counts as conflicting with everything. That keeps the graph linear in
// size. The higher limit is for writers of disjoint parts, which would otherwise lose their independence.
constexpr std::size_t kMostOverlappingWriters = 8;
constexpr std::size_t kMostDisjointWriters = 512;

void add_storage_edges(Dag& dag, const Users::List& users, const Body& body, const Place& place, PassContext& context) {
  std::optional<std::size_t> fence;
  std::vector<Users::User> writers;
  std::vector<Users::User> readers;
  for (const Users::User& user : users) {
    const auto depends_on = [&](const Users::User& earlier) {
      const Effects& first = context.effects(body.nodes[earlier.position]);
      const Effects& second = context.effects(body.nodes[user.position]);
      // What a node in between writes orders all three anyway.
      const Setting setting{context.solver(), place.facts,
                            [&](const Container& other) { return first.changes(other) || second.changes(other); }};
      return must_keep_order(setting, *earlier.storage, *user.storage);
    };
    const bool is_writer = !user.storage->writes.empty();
    const bool must_fence =
        is_writer && (user.storage->container->is_scalar() || writers.size() >= kMostDisjointWriters);
    std::vector<std::size_t> before;
    for (const Users::User& earlier : writers) {
      if (must_fence || depends_on(earlier)) before.push_back(earlier.position);
    }
    const bool is_fence = must_fence || (is_writer && before.size() >= kMostOverlappingWriters);
    if (is_fence) std::ranges::transform(writers, std::back_inserter(before), &Users::User::position);
    for (std::size_t i = 0; is_writer && i < readers.size(); ++i) {
      if (is_fence || depends_on(readers[i])) before.push_back(readers[i].position);
    }
    if (fence) before.push_back(*fence);
    for (const std::size_t position : before) boost::add_edge(position, user.position, dag);
    if (is_fence) {
      fence = user.position;
      writers.clear();
      readers.clear();
    } else {
      (is_writer ? writers : readers).push_back(user);
    }
  }
}

// Calls keep their order among themselves, and nothing moves across a break.
void add_control_edges(Dag& dag, const Body& body, PassContext& context) {
  std::optional<std::size_t> last_call;
  std::optional<std::size_t> last_exit;
  for (std::size_t position = 0; position < body.nodes.size(); ++position) {
    const NodePtr& node = body.nodes[position];
    if (context.effects(node).has_call()) {
      if (last_call) boost::add_edge(*last_call, position, dag);
      last_call = position;
    }
    if (last_exit) boost::add_edge(*last_exit, position, dag);
    if (!breaks_out(*node) && node->as<Barrier>() == nullptr) continue;
    for (std::size_t earlier = last_exit.value_or(0); earlier < position; ++earlier)
      boost::add_edge(earlier, position, dag);
    last_exit = position;
  }
}

/// A depth-first search that takes one edge per step, so that two can race and the smaller side decides.
template <typename Neighbours>
class Search {
 public:
  Search(std::size_t start, Neighbours neighbours) : neighbours_(neighbours) {
    stack_.push_back({start, neighbours_(start)});
  }

  bool is_done() const { return stack_.empty(); }
  std::vector<std::size_t> reached() const { return {seen_.begin(), seen_.end()}; }

  /// Returns the node from which `goal` was reached, unless that is the start.
  template <typename Filter>
  std::optional<std::size_t> step(std::size_t goal, const Filter& is_between) {
    auto& [node, rest] = stack_.back();
    if (rest.first == rest.second) {
      stack_.pop_back();
      return std::nullopt;
    }
    const std::size_t next = *rest.first++;
    if (next == goal && stack_.size() > 1) return node;
    if (is_between(next) && seen_.insert(next).second) stack_.push_back({next, neighbours_(next)});
    return std::nullopt;
  }

 private:
  Neighbours neighbours_;
  std::vector<std::pair<std::size_t, std::invoke_result_t<Neighbours, std::size_t>>> stack_;
  std::unordered_set<std::size_t> seen_;
};

}  // namespace

class Ordering::Implementation {
 public:
  Implementation(const Body& body, const Users& users, const Place& place, PassContext& context)
      : dag(body.nodes.size()), sets(body.nodes.size()), vertex_of(body.nodes.size()), rank(body.nodes.size()) {
    for (const Users::List& list : users.lists()) add_storage_edges(dag, list, body, place, context);
    add_control_edges(dag, body, context);
    for (std::size_t node = 0; node < body.nodes.size(); ++node) {
      where.push_back(sequence.insert(sequence.end(), node));
      vertex_of[node] = node;
    }
    renumber();
  }

  std::optional<std::size_t> find_between(std::size_t first, std::size_t second) {
    const auto is_between = [&](std::size_t node) { return rank[first] < rank[node] && rank[node] < rank[second]; };
    Search forward(first, [&](std::size_t node) { return boost::adjacent_vertices(node, dag); });
    Search backward(second, [&](std::size_t node) { return boost::inv_adjacent_vertices(node, dag); });
    while (!forward.is_done() && !backward.is_done()) {
      if (const auto third = forward.step(second, is_between)) return third;
      if (const auto third = backward.step(first, is_between)) return third;
    }
    moves_down = forward.is_done();
    displaced = moves_down ? forward.reached() : backward.reached();
    std::ranges::sort(displaced, {}, [&](std::size_t node) { return rank[node]; });
    return std::nullopt;
  }

  // The merged node takes the place of the second, followed by what depends on the first; or the other way round.
  std::size_t merge(std::size_t first, std::size_t second) {
    const bool keeps_first = boost::degree(first, dag) >= boost::degree(second, dag);
    const std::size_t kept = keeps_first ? first : second;
    contract(keeps_first ? second : first, kept);
    sets.union_set(first, second);
    vertex_of[sets.find_set(first)] = kept;

    const std::size_t anchor = moves_down ? second : first;
    sequence.erase(where[moves_down ? first : second]);
    where[kept] = where[anchor];
    *where[kept] = kept;
    rank[kept] = rank[anchor];
    const auto target = moves_down ? std::next(where[kept]) : where[kept];
    for (const std::size_t node : displaced) sequence.splice(target, sequence, where[node]);
    rank_displaced();
    return kept;
  }

  Dag dag;
  boost::disjoint_sets_with_storage<> sets;
  std::vector<std::size_t> vertex_of;  // Per set.
  std::list<std::size_t> sequence;
  std::vector<std::list<std::size_t>::iterator> where;
  std::vector<double> rank;  // Grows along the sequence.
  std::vector<std::size_t> displaced;
  bool moves_down = false;

 private:
  void contract(std::size_t gone, std::size_t kept) {
    for (const std::size_t next : boost::make_iterator_range(boost::adjacent_vertices(gone, dag))) {
      if (next != kept) boost::add_edge(kept, next, dag);
    }
    for (const std::size_t previous : boost::make_iterator_range(boost::inv_adjacent_vertices(gone, dag))) {
      if (previous != kept) boost::add_edge(previous, kept, dag);
    }
    boost::clear_vertex(gone, dag);
  }

  void renumber() {
    double next = 0;
    for (const std::size_t node : sequence) rank[node] = next++;
  }

  void rank_displaced() {
    if (displaced.empty()) return;
    const auto first = where[displaced.front()];
    const auto after = std::next(where[displaced.back()]);
    const double low = first == sequence.begin() ? rank[*after] - 1 : rank[*std::prev(first)];
    const double step = (after == sequence.end() ? 1 : rank[*after] - low) / static_cast<double>(displaced.size() + 1);
    if (step < 1e-9) return renumber();
    double next = low;
    for (const std::size_t node : displaced) rank[node] = next += step;
  }
};

Ordering::Ordering(const Body& body, const Users& users, const Place& place, PassContext& context)
    : implementation_(std::make_unique<Implementation>(body, users, place, context)) {}

Ordering::~Ordering() = default;

std::size_t Ordering::representative(std::size_t node) {
  return implementation_->vertex_of[implementation_->sets.find_set(node)];
}

bool Ordering::precedes(std::size_t a, std::size_t b) const {
  return implementation_->rank[a] < implementation_->rank[b];
}

std::vector<std::size_t> Ordering::predecessors(std::size_t node) const {
  const auto [begin, end] = boost::inv_adjacent_vertices(node, implementation_->dag);
  return {begin, end};
}

std::optional<std::size_t> Ordering::find_between(std::size_t first, std::size_t second) {
  return implementation_->find_between(first, second);
}

std::size_t Ordering::merge(std::size_t first, std::size_t second) { return implementation_->merge(first, second); }

std::vector<std::size_t> Ordering::order() const {
  return {implementation_->sequence.begin(), implementation_->sequence.end()};
}

}  // namespace sdfuse::core
