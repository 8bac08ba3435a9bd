#include <fmt/core.h>

#include <utility>

#include "graph/algebra.h"
#include "graph/traverse.h"
#include "io/dace/import/convert.h"
#include "io/lower/flow.h"

namespace sdfuse::core::dace {
namespace {

void add_nodes(const std::vector<NodePtr>& nodes, Flow& flow) {
  for (const NodePtr& node : nodes) flow.push_back({.node = node});
}

class ControlConverter {
 public:
  explicit ControlConverter(Frame& frame)
      : frame_(frame), context_(frame.context()), return_label_(context_.new_label()) {}

  Body convert(const Body& first) {
    Flow flow;
    placed("its top level", {}, [&] { add_region(frame_.graph().region, flow); });
    flow.push_back(Step::place(return_label_));
    const Body code = without_jumps(context_, flow);
    Body body = std::move(frame_.prologue());
    append(body, first);
    append(body, code);
    return body;
  }

 private:
  void placed(const std::string& place, const SourceLocation& location, const std::function<void()>& convert) const {
    try {
      convert();
    } catch (const PlacedError&) {
      throw;
    } catch (const Error& error) {
      throw PlacedError(fmt::format("graph '{}', {}", frame_.graph().name, place), location, error.what());
    }
  }

  void add_region(const Region& region, Flow& flow) {
    const auto on = [&](const Transition& transition, const std::function<void()>& convert) {
      const Block& target = region.blocks[transition.target];
      placed(fmt::format("transition from '{}' to '{}'", region.blocks[transition.source].label, target.label),
             target.location, convert);
    };
    ControlGraph graph{.blocks = static_cast<int>(region.blocks.size()), .start = region.start};
    for (const Transition& edge : region.transitions)
      graph.edges.push_back({edge.source, edge.target, !edge.condition.empty(), !edge.assignments.empty()});
    graph.block = [&](int position, Flow& into) {
      const Block& block = region.blocks[position];
      placed(fmt::format("block '{}'", block.label), block.location, [&] { add_block(block, into); });
    };
    graph.condition = [&](int edge) {
      Expr condition;
      on(region.transitions[edge], [&] { condition = frame_.condition(region.transitions[edge].condition); });
      return condition;
    };
    graph.edge_code = [&](int edge, Flow& into) {
      const Transition& transition = region.transitions[edge];
      const SourceLocation& next = region.blocks[transition.target].location;
      const SourceLocation& location = next.known() ? next : region.blocks[transition.source].location;
      on(transition, [&] { add_nodes(frame_.assign(transition.assignments, location), into); });
    };
    graph.starts_range = [&](int position) { return starts_range(region.blocks[position]); };
    structure(context_, graph, frame_.prologue(), flow);
  }

  bool starts_range(const Block& block) const {
    return context_.dialect.assumes_rising_ranges && labels_range_loop(block.label);
  }

  void add_block(const Block& block, Flow& flow) {
    switch (block.kind) {
      case Block::Kind::State: {
        const Body body = convert_state(frame_, block);
        append(frame_.prologue(), Body{body.locals, {}});
        return add_nodes(body.nodes, flow);
      }
      case Block::Kind::Region: return add_region(block.region, flow);
      case Block::Kind::Loop: return add_loop(block, flow);
      case Block::Kind::Conditional: return add_arms(block.arms, 0, flow);
      case Block::Kind::Return: return flow.push_back(Step::jump(return_label_));
      case Block::Kind::Break:
      case Block::Kind::Continue:
        if (loop_.exit == 0) throw Error("a break or continue is outside all loops");
        return flow.push_back(Step::jump(block.kind == Block::Kind::Break ? loop_.exit : loop_.next));
    }
  }

  void add_arms(const std::vector<Arm>& arms, std::size_t first, Flow& flow) {
    if (first == arms.size()) return;
    const Context::Level level(context_);
    Step branch = Step::branch(frame_.condition(arms[first].condition), {});
    add_region(arms[first].region, branch.body);
    add_arms(arms, first + 1, branch.otherwise);
    flow.push_back(std::move(branch));
  }

  void add_loop(const Block& block, Flow& flow) {
    const Context::Level level(context_);
    const LoopHead& head = block.loop;
    add_nodes(frame_.assign(head.init, block.location), flow);
    const LoopLabels outer = std::exchange(loop_, {context_.new_label(), context_.new_label()});
    Flow body;
    const auto add_test = [&] {
      body.push_back(Step::branch(negation(frame_.condition(head.condition)), {Step::jump(loop_.exit)}));
    };
    if (!head.inverted) add_test();
    add_region(block.region, body);
    body.push_back(Step::place(loop_.next));
    if (head.inverted && !head.update_before_condition) add_test();
    add_nodes(frame_.assign(head.update, block.location), body);
    if (head.inverted && head.update_before_condition) add_test();
    flow.push_back(Step::loop(std::move(body), starts_range(block)));
    flow.push_back(Step::place(loop_.exit));
    loop_ = outer;
  }

  Frame& frame_;
  Context& context_;
  int return_label_;
  LoopLabels loop_;
};

}  // namespace

Body convert_graph(Frame& frame, const Body& first) { return ControlConverter(frame).convert(first); }

}  // namespace sdfuse::core::dace
