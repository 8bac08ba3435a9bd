#include "analysis/dataflow/ordering.h"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <list>
#include <unordered_set>

#include "analysis/dataflow/dag.h"
#include "analysis/dataflow/dataflow.h"

namespace sdfuse::core {
namespace {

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
  explicit Implementation(const Dataflow& dataflow)
      : dag(dataflow.dag()), sets(dataflow.size()), vertex_of(dataflow.size()), rank(dataflow.size()) {
    for (std::size_t node = 0; node < dataflow.size(); ++node) {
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

Ordering::Ordering(const Dataflow& dataflow) : implementation_(std::make_unique<Implementation>(dataflow)) {}

Ordering::~Ordering() = default;

std::size_t Ordering::representative(std::size_t node) {
  return implementation_->vertex_of[implementation_->sets.find_set(node)];
}

bool Ordering::precedes(std::size_t a, std::size_t b) const {
  return implementation_->rank[a] < implementation_->rank[b];
}

std::optional<std::size_t> Ordering::find_between(std::size_t first, std::size_t second) {
  return implementation_->find_between(first, second);
}

std::size_t Ordering::merge(std::size_t first, std::size_t second) { return implementation_->merge(first, second); }

std::vector<std::size_t> Ordering::order() const {
  return {implementation_->sequence.begin(), implementation_->sequence.end()};
}

}  // namespace sdfuse::core
