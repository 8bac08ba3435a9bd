#include <algorithm>
#include <ranges>
#include <utility>

#include "graph/algebra.h"
#include "io/lower/flow.h"

// The method is Ramsey's ("Beyond Relooper", 2022): walk the dominator tree, and put each join after the code that
// jumps to it. What follows a loop is also put after it, instead of inside at the exit.
namespace sdfuse::core::lower {
namespace {

constexpr int kNone = -1;

struct Successor {
  int vertex;
  int condition = kNone;  ///< The edge that has it.
};

/// A block, or the code of an edge.
struct Vertex {
  int block = kNone;
  int edge = kNone;
  std::vector<Successor> successors;
  std::vector<int> predecessors;
  int rank = kNone;  ///< In reverse postorder.
  int dominator = kNone;
  int loop = kNone;                 ///< The header of the innermost loop that holds it, which may be itself.
  int outer_loop = kNone;           ///< Of a header.
  int label = 0;                    ///< 0 if it stands where its only predecessor jumps to it.
  int repeat_label = 0;             ///< Of a header.
  std::vector<int> followers;       ///< Placed after it.
  std::vector<int> loop_followers;  ///< Placed after its loop.
};

class Structurer {
 public:
  Structurer(Context& context, const ControlGraph& graph, Body& scope)
      : context_(context), graph_(graph), scope_(scope), end_label_(context.new_label()) {
    for (int block = 0; block < graph.blocks; ++block) vertices_.push_back({.block = block});
    for (int position = 0; position < std::ssize(graph.edges); ++position) {
      const ControlGraph::Edge& edge = graph.edges[position];
      int target = edge.target;
      if (edge.has_code) {
        vertices_.push_back({.edge = position, .successors = {{target}}});
        target = static_cast<int>(vertices_.size()) - 1;
      }
      vertices_[edge.source].successors.push_back({target, edge.has_condition ? position : kNone});
    }
    for (Vertex& vertex : vertices_) {
      std::ranges::stable_partition(vertex.successors, [](const Successor& next) { return next.condition != kNone; });
    }
    rank_from(graph.start);
    find_dominators();
    is_reducible_ = find_loops();
    if (is_reducible_) place_vertices();
  }

  void emit(Flow& flow) {
    is_reducible_ ? emit_from(order_.front(), kNone, flow) : emit_dispatch_loop(flow);
    flow.push_back(Step::place(end_label_));
  }

 private:
  void rank_from(int start) {
    std::vector<bool> seen(vertices_.size());
    std::vector<std::pair<int, std::size_t>> path{{start, vertices_[start].successors.size()}};
    seen[start] = true;
    while (!path.empty()) {
      auto& [vertex, left] = path.back();
      if (left == 0) {
        order_.push_back(vertex);
        path.pop_back();
        continue;
      }
      const int next = vertices_[vertex].successors[--left].vertex;
      vertices_[next].predecessors.push_back(vertex);
      if (!seen[next]) path.emplace_back(next, vertices_[next].successors.size());
      seen[next] = true;
    }
    std::ranges::reverse(order_);
    for (int rank = 0; rank < std::ssize(order_); ++rank) vertices_[order_[rank]].rank = rank;
  }

  bool goes_back(int source, int target) const { return vertices_[target].rank <= vertices_[source].rank; }

  int common_dominator(int a, int b) const {
    while (a != b) {
      int& later = vertices_[a].rank > vertices_[b].rank ? a : b;
      later = vertices_[later].dominator;
    }
    return a;
  }

  /// One pass is enough, since find_loops gives up at a back edge whose target does not dominate its source.
  void find_dominators() {
    for (const int id : order_) {
      int& dominator = vertices_[id].dominator;
      for (const int source : vertices_[id].predecessors) {
        if (!goes_back(source, id)) dominator = dominator == kNone ? source : common_dominator(dominator, source);
      }
    }
  }

  /// Returns false if a loop has more than one entry.
  bool find_loops() {
    std::vector<int> visited_for(vertices_.size(), kNone);
    for (const int header : std::views::reverse(order_)) {
      std::vector<int> pending = vertices_[header].predecessors;
      std::erase_if(pending, [&](int source) { return !goes_back(source, header); });
      if (pending.empty()) continue;
      if (std::ranges::any_of(pending, [&](int latch) { return common_dominator(header, latch) != header; })) {
        return false;
      }
      vertices_[header].loop = visited_for[header] = header;
      vertices_[header].repeat_label = context_.new_label();
      while (!pending.empty()) {
        const int id = pending.back();
        pending.pop_back();
        if (std::exchange(visited_for[id], header) == header) continue;
        Vertex& member = vertices_[id];
        if (member.loop == kNone) member.loop = header;
        if (member.loop == id && member.outer_loop == kNone) member.outer_loop = header;
        pending.insert(pending.end(), member.predecessors.begin(), member.predecessors.end());
      }
    }
    return true;
  }

  bool is_in_loop(int id, int header) const {
    int loop = vertices_[id].loop;
    while (loop != kNone && loop != header) loop = vertices_[loop].outer_loop;
    return loop == header;
  }

  bool tests_first(int header) const {
    return std::ranges::any_of(vertices_[header].successors,
                               [&](const Successor& next) { return !is_in_loop(next.vertex, header); });
  }

  void place_vertices() {
    for (const int id : order_) {
      Vertex& vertex = vertices_[id];
      if (vertex.dominator == kNone) continue;
      const bool joins = std::ranges::count_if(vertex.predecessors, [&](int from) { return !goes_back(from, id); }) > 1;
      int left = kNone;  // The outermost loop that control leaves on its way here.
      for (int loop = vertices_[vertex.dominator].loop; loop != kNone && !is_in_loop(id, loop);
           loop = vertices_[loop].outer_loop) {
        left = loop;
      }
      // What only a `break` reaches stays before it, inside the loop.
      if (left != kNone && (joins || vertex.dominator == left || !tests_first(left))) {
        vertices_[left].loop_followers.push_back(id);
      } else if (joins) {
        vertices_[vertex.dominator].followers.push_back(id);
      } else {
        continue;
      }
      vertex.label = context_.new_label();
    }
  }

  /// `opened` is the header whose loop `flow` is the body of. Straight-line code takes no recursion.
  void emit_from(int first, int opened, Flow& flow) {
    std::vector<int> pending{first};
    while (!pending.empty()) {
      const int id = pending.back();
      pending.pop_back();
      const Vertex& vertex = vertices_[id];
      if (vertex.label != 0 && id != opened) flow.push_back(Step::place(vertex.label));
      if (vertex.loop == id && id != opened) {
        const Context::Level level(context_);
        Flow body;
        emit_from(id, id, body);
        body.push_back(Step::place(vertex.repeat_label));
        flow.push_back(Step::loop(std::move(body), vertex.block != kNone && graph_.starts_range(vertex.block)));
        pending.insert(pending.end(), vertex.loop_followers.rbegin(), vertex.loop_followers.rend());
        continue;
      }
      emit_vertex(vertex, flow);
      pending.insert(pending.end(), vertex.followers.rbegin(), vertex.followers.rend());
      const bool runs_on = !vertex.successors.empty() && vertex.successors[0].condition == kNone;
      if (runs_on && jump_label(id, vertex.successors[0].vertex) == 0) {
        pending.push_back(vertex.successors[0].vertex);
      } else {
        emit_choice(id, 0, Expr::boolean(false), flow);
      }
    }
  }

  /// For a graph that no nest of loops can show: one loop, whose iterations run the vertex that a scalar names.
  void emit_dispatch_loop(Flow& flow) {
    const Context::Level level(context_);
    next_vertex_ = context_.scratch(scope_, "next", Type::I64, {}).at({});
    flow.push_back({.node = context_.assign({}, next_vertex_, Expr::integer(order_.front()))});
    Flow body;
    for (const int id : order_) {
      Step branch = Step::branch(equal(next_vertex_, Expr::integer(id)), {});
      emit_vertex(vertices_[id], branch.body);
      emit_choice(id, 0, Expr::boolean(false), branch.body);
      body.push_back(std::move(branch));
    }
    flow.push_back(Step::loop(std::move(body)));
  }

  void emit_vertex(const Vertex& vertex, Flow& flow) const {
    if (vertex.block != kNone) graph_.block(vertex.block, flow);
    if (vertex.edge != kNone) graph_.edge_code(vertex.edge, flow);
  }

  int jump_label(int source, int target) const {
    return goes_back(source, target) ? vertices_[target].repeat_label : vertices_[target].label;
  }

  /// The successors from `position` on, given that the `previous` condition does not hold.
  void emit_choice(int id, std::size_t position, const Expr& previous, Flow& flow) {
    const std::vector<Successor>& successors = vertices_[id].successors;
    if (position == successors.size()) return flow.push_back(Step::jump(end_label_));
    const Successor& next = successors[position];
    const Expr condition = next.condition == kNone ? Expr::boolean(true) : graph_.condition(next.condition);
    const auto take = [&](Flow& into) {
      if (!is_reducible_)
        return into.push_back({.node = context_.assign({}, next_vertex_, Expr::integer(next.vertex))});
      const int label = jump_label(id, next.vertex);
      label != 0 ? into.push_back(Step::jump(label)) : emit_from(next.vertex, kNone, into);
    };
    const Context::Level level(context_);
    if (condition.is_true() || condition == negation(previous)) return take(flow);
    Step branch = Step::branch(condition, {});
    take(branch.body);
    emit_choice(id, position + 1, condition, branch.otherwise);
    flow.push_back(std::move(branch));
  }

  Context& context_;
  const ControlGraph& graph_;
  Body& scope_;
  int end_label_;
  bool is_reducible_ = true;
  Expr next_vertex_;  ///< If it is not.
  std::vector<Vertex> vertices_;
  std::vector<int> order_;
};

}  // namespace

void structure(Context& context, const ControlGraph& graph, Body& scope, Flow& flow) {
  if (graph.blocks > 0) Structurer(context, graph, scope).emit(flow);
}

}  // namespace sdfuse::core::lower
