#include "io/dace/export/export.h"

#include <fmt/core.h>

#include <utility>

#include "analysis/bounds/signs.h"
#include "analysis/dataflow/dataflow.h"
#include "graph/algebra.h"
#include "io/dace/export/footprint.h"
#include "io/dace/export/lower.h"
#include "io/dace/export/state.h"

namespace sdfuse::core::dace {
namespace {

/// The number of elements to allocate, or that an argument spans.
Expr total_size(const Container& container, const Signs& signs) {
  if (container.is_argument() && !container.strides.empty()) {
    Expr span = Expr::integer(1);
    for (std::size_t d = 0; d < container.rank(); ++d) span = span + (container.shape[d] - 1) * container.strides[d];
    return span.as_int() < 1 ? Expr::integer(1) : span;
  }
  // A negative extent means an empty array, but `new` throws on one. DaCe's Max(0, n) has only 32 bits.
  Expr count = Expr::integer(1);
  for (const Expr& extent : container.shape)
    count = count * (signs.is_nonnegative(extent) ? extent : fold(Op::Abs, {extent}));
  return count;
}

/// Turns a lowered body into a state machine of the shape that DaCe's own frontend makes.
class GraphBuilder {
 public:
  GraphBuilder(const std::string& name, const Spelling& spelling, const Spelling& nested_spelling, const Signs& signs)
      : spelling_(spelling), nested_spelling_(nested_spelling), signs_(signs) {
    graph_.name = name;
  }

  void declare_symbol(const std::string& name) { graph_.symbols[spelling_.name(name)] = Type::I64; }

  /// A scalar of the outermost graph is passed by value, so one that may change becomes an array of one element.
  void declare_argument(const ContainerPtr& argument) {
    Descriptor& data = graph_.data.at(graph_.argument_order.emplace_back(declare(argument)));
    if (argument->may_change()) data.kind = Descriptor::Kind::Array;
  }

  Graph build(const Body& body) && {
    add_body(body, signs_);
    // Control may leave a graph only from a state without transitions.
    if (!open_.empty() || graph_.region.blocks.empty()) settle("end", {});
    return std::move(graph_);
  }

 private:
  std::string declare(const ContainerPtr& container) {
    const std::string& name = spelling_.name(container->name);
    if (graph_.data.contains(name)) return name;
    Descriptor& data = graph_.data[name] = {.type = container->type,
                                            .transient = !container->is_argument(),
                                            .may_alias = container->may_alias,
                                            .total_size = spelling_.symbolic(total_size(*container, signs_), signs_),
                                            .location = container->location};
    for (const Expr& extent : container->shape)
      data.shape.push_back(extent.as_int().value_or(0) < 0 ? "0" : spelling_.symbolic(extent, signs_));
    for (const Expr& stride : exported_strides(*container)) data.strides.push_back(spelling_.symbolic(stride, signs_));
    // Its values may pass from one iteration to the next.
    const auto home = loops_around_locals_.find(container->name);
    if (home != loops_around_locals_.end() && home->second < loops_around_) data.lifetime = Lifetime::Graph;
    if (container->is_scalar()) {
      data.kind = Descriptor::Kind::Scalar;
      data.shape = data.strides = {"1"};
    }
    return name;
  }

  /// Adds a state, and leads the open transitions to it.
  int add_state(const std::string& label, const SourceLocation& location, State state = {}) {
    std::vector<Block>& blocks = graph_.region.blocks;
    const auto id = static_cast<int>(blocks.size());
    blocks.push_back({.label = fmt::format("{}_{}", label, id), .location = location, .state = std::move(state)});
    close(id);
    open_ = {{.source = id}};
    return id;
  }

  void close(int target) {
    for (Transition& transition : std::exchange(open_, {})) {
      transition.target = target;
      graph_.region.transitions.push_back(std::move(transition));
    }
  }

  /// Leaves one open transition, which does nothing yet and is the only one from its state.
  Transition& settle(const std::string& label, const SourceLocation& location) {
    if (open_.size() != 1 || !open_[0].condition.empty()) add_state(label, location);
    return open_[0];
  }

  /// After a break, nothing is open.
  bool is_reachable() const { return !open_.empty() || graph_.region.blocks.empty(); }

  void add_body(const Body& body, const Signs& signs) {
    for (const ContainerPtr& local : body.locals) loops_around_locals_[local->name] = loops_around_;
    const Surroundings around{spelling_, nested_spelling_,
                              [this](const ContainerPtr& container) { return declare(container); },
                              [this](const auto&... parts) { return nested(parts...); }};
    const Dataflow dataflow(body);
    for (std::span<const NodePtr> rest = body.nodes; !rest.empty() && is_reachable();) {
      const std::size_t count = fitting_one_state(body, dataflow, body.nodes.size() - rest.size());
      if (count > 0) {
        add_state("state", rest[0]->origin.location, state_of(rest.first(count), signs, around));
      } else {
        add_control(*rest[0], signs);
      }
      rest = rest.subspan(std::max<std::size_t>(count, 1));
    }
  }

  void add_control(const Node& node, const Signs& signs) {
    const SourceLocation& location = node.origin.location;
    if (const auto* branch = node.as<Branch>()) return add_branch(*branch, location, signs);
    if (const auto* loop = node.as<While>()) {
      settle("before_loop", location);
      return add_loop(spelling_.symbolic(loop->condition, signs), loop->body, {}, location, signs);
    }
    if (const auto* loop = node.as<Loop>()) {
      const std::string& index = spelling_.name(loop->index);
      declare_symbol(loop->index);
      settle("before_loop", location).assignments[index] = spelling_.symbolic(loop->begin, signs);
      const std::string condition =
          fmt::format("{} {} {}", index, loop->step > 0 ? '<' : '>', spelling_.symbolic(loop->end, signs));
      const std::string next = spelling_.symbolic(Expr::variable(loop->index) + loop->step, signs);
      return add_loop(condition, loop->body, {{index, next}}, location, signs.inside(*loop));
    }
    breaks_.push_back(settle("break", location));
    open_.clear();
  }

  void add_loop(const std::string& condition, const Body& body, const Assignments& step, const SourceLocation& location,
                const Signs& signs) {
    const int guard = add_state("guard", location);
    std::vector<Transition> outer_breaks = std::exchange(breaks_, {});
    open_[0].condition = condition;
    ++loops_around_;
    add_body(body, signs);
    --loops_around_;
    if (is_reachable()) settle("end_of_body", location).assignments = step;
    close(guard);
    open_ = std::exchange(breaks_, std::move(outer_breaks));
    open_.push_back({.source = guard, .condition = "not (" + condition + ")"});
  }

  void add_branch(const Branch& branch, const SourceLocation& location, const Signs& signs) {
    const int fork = settle("if", location).source;
    const std::string condition = spelling_.symbolic(branch.condition, signs);
    std::vector<Transition> ends;
    for (const Body* arm : {&branch.then, &branch.otherwise}) {
      open_ = {{.source = fork, .condition = arm == &branch.then ? condition : "not (" + condition + ")"}};
      add_body(*arm, signs);
      if (is_reachable() && !arm->nodes.empty()) settle("end_of_arm", location);
      ends.insert(ends.end(), open_.begin(), open_.end());
    }
    open_ = std::move(ends);
  }

  std::shared_ptr<const Graph> nested(const std::vector<ContainerPtr>& arguments,
                                      const std::set<std::string>& variables, const Body& body, const Signs& signs) {
    GraphBuilder inner(fmt::format("{}_body{}", graph_.name, ++nested_count_), nested_spelling_, nested_spelling_,
                       signs);
    for (const std::string& variable : variables) inner.declare_symbol(variable);
    for (const ContainerPtr& argument : arguments) inner.declare(argument);
    return std::make_shared<const Graph>(std::move(inner).build(body));
  }

  const Spelling& spelling_;
  const Spelling& nested_spelling_;
  const Signs& signs_;
  Graph graph_;
  std::vector<Transition> open_;    ///< They lead to whatever comes next.
  std::vector<Transition> breaks_;  ///< They lead to whatever follows the innermost loop.
  int loops_around_ = 0;
  std::map<std::string, int> loops_around_locals_;
  int nested_count_ = 0;
};

}  // namespace
}  // namespace sdfuse::core::dace

namespace sdfuse::core {

std::string export_dace(const Program& program) {
  const Program plain = dace::lowered(program);
  const dace::Spelling spelling(plain, dace::Spelling::Level::Outermost);
  const dace::Spelling nested_spelling(plain, dace::Spelling::Level::Nested);
  const Signs signs(plain);
  dace::GraphBuilder builder(dace::as_identifier(plain.name), spelling, nested_spelling, signs);
  for (const std::string& symbol : plain.symbols) builder.declare_symbol(symbol);
  for (const ContainerPtr& argument : plain.arguments) builder.declare_argument(argument);
  return dace::write_graph(std::move(builder).build(plain.body));
}

}  // namespace sdfuse::core
