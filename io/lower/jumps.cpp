#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "graph/algebra.h"
#include "graph/traverse.h"
#include "io/lower/flow.h"
#include "io/lower/symbols.h"

namespace sdfuse::core::lower {
namespace {

using Labels = std::set<int>;
using Nodes = std::vector<NodePtr>;

/// The labels that control reaches by just running on, without meeting a node.
struct Onward {
  const Flow* flow = nullptr;
  std::size_t position = 0;
  const Onward* outer = nullptr;

  bool reaches(int label) const {
    for (std::size_t i = position; flow != nullptr && i < flow->size(); ++i) {
      const Step& step = (*flow)[i];
      if (step.kind != Step::Kind::Label && step.kind != Step::Kind::Jump) return false;
      if (step.label == label) return true;
      if (step.kind == Step::Kind::Jump && !Onward{flow, i + 1, outer}.reaches(step.label)) return false;
    }
    return outer != nullptr && outer->reaches(label);
  }
};

struct OpenLoop {
  int depth = 0;
  Onward exit;
  Labels escaping;  ///< The flagged jumps that break out of it.
};

bool ends_in_break(const Nodes& nodes) { return !nodes.empty() && nodes.back()->as<Break>() != nullptr; }

SourceLocation first_location(const Nodes& nodes) {
  const auto found = std::ranges::find_if(nodes, [](const NodePtr& node) { return node->origin.location.known(); });
  return found == nodes.end() ? SourceLocation{} : (*found)->origin.location;
}

class JumpRemover {
 public:
  explicit JumpRemover(Context& context) : context_(context) {}

  Body run(const Flow& flow) {
    OpenLoop none;
    Labels pending;
    result_.nodes = sequence(flow, nullptr, none, pending);
    return std::move(result_);
  }

 private:
  /// Adds to `pending` the labels further out whose flag may be set at the end.
  Nodes sequence(const Flow& flow, const Onward* outer, OpenLoop& loop, Labels& pending_after) {
    for (const Step& step : flow) {
      if (step.kind == Step::Kind::Label) loop_depth_[step.label] = loop.depth;
    }
    Nodes nodes;
    Nodes group;
    Labels pending;
    Labels guarding;
    for (std::size_t i = 0; i < flow.size(); ++i) {
      Labels raised;
      convert(flow[i], {&flow, i + 1, outer}, loop, raised, group);
      if (flow[i].kind == Step::Kind::Label) pending.erase(flow[i].label);
      // A flag that is raised again must be tested again.
      if (raised.empty() && pending == guarding && i + 1 < flow.size()) continue;
      pending.merge(raised);
      add_branch(negation(any_flag(guarding)), std::exchange(group, {}), {}, nodes);
      guarding = pending;
    }
    for (const Step& step : flow) {
      if (step.kind == Step::Kind::Label && flags_.contains(step.label)) {
        nodes.insert(nodes.begin(), context_.assign({}, flags_.at(step.label), Expr::boolean(false)));
      }
    }
    pending_after.merge(pending);
    return nodes;
  }

  void convert(const Step& step, const Onward& onward, OpenLoop& loop, Labels& pending, Nodes& nodes) {
    switch (step.kind) {
      case Step::Kind::Node: return nodes.push_back(step.node);
      case Step::Kind::Label: return;
      case Step::Kind::Jump: return convert_jump(step.label, onward, loop, pending, nodes);
      case Step::Kind::Loop: return convert_loop(step, onward, loop, pending, nodes);
      case Step::Kind::If: {
        Nodes then = sequence(step.body, &onward, loop, pending);
        return add_branch(step.condition, std::move(then), sequence(step.otherwise, &onward, loop, pending), nodes,
                          step.location);
      }
    }
  }

  void convert_jump(int label, const Onward& onward, OpenLoop& loop, Labels& pending, Nodes& nodes) {
    if (onward.reaches(label)) return;
    if (!loop.exit.reaches(label)) {
      Expr& flag = flags_[label];
      if (!flag) flag = context_.scratch(result_, "skip", Type::Bool, {}).at({});
      nodes.push_back(context_.assign({}, flag, Expr::boolean(true)));
      const bool stays_in_loop = loop_depth_.at(label) == loop.depth;
      (stays_in_loop ? pending : loop.escaping).insert(label);
      if (stays_in_loop) return;
    }
    nodes.push_back(make_node(context_.origin({}), Break{}));
  }

  void convert_loop(const Step& step, const Onward& onward, OpenLoop& outer, Labels& pending, Nodes& nodes) {
    OpenLoop loop{outer.depth + 1, onward, {}};
    Labels none;
    Body body{step.locals, sequence(step.body, nullptr, loop, none)};
    if (step.header) {
      Loop counted = *step.header;
      counted.body = std::move(body);
      nodes.push_back(make_node(context_.origin(step.location), std::move(counted)));
    } else {
      append_while(step, {Expr::boolean(true), std::move(body)}, nodes);
    }
    Labels further;
    for (const int label : loop.escaping) (loop_depth_.at(label) == outer.depth ? pending : further).insert(label);
    if (!further.empty()) add_branch(any_flag(further), {make_node(context_.origin({}), Break{})}, {}, nodes);
    outer.escaping.merge(further);
  }

  void append_while(const Step& step, While result, Nodes& nodes) {
    Nodes& body = result.body.nodes;
    // Only the resetting of flags can precede the test.
    const auto first = std::ranges::find_if_not(body, [&](const NodePtr& node) { return resets_flag(*node); });
    const auto* test = first == body.end() ? nullptr : (*first)->as<Branch>();
    if (test != nullptr && test->then.nodes.size() == 1 && ends_in_break(test->then.nodes) &&
        test->otherwise.nodes.empty()) {
      result.condition = negation(test->condition);
      body.erase(first);
    }
    const Origin origin = context_.origin(step.location.known() ? step.location : first_location(body));
    append_loop(context_, origin, std::move(result), step.is_range, nodes, result_);
  }

  bool resets_flag(const Node& node) const {
    const auto* tasklet = node.as<Tasklet>();
    return tasklet != nullptr && tasklet->value.is_false() &&
           std::ranges::any_of(flags_, [&](const auto& flag) { return flag.second == tasklet->target; });
  }

  Expr any_flag(const Labels& labels) const {
    Expr any = Expr::boolean(false);
    for (const int label : labels) any = either(any, flags_.at(label));
    return any;
  }

  /// An arm that breaks comes first, and the other then follows the branch.
  void add_branch(Expr condition, Nodes then, Nodes otherwise, Nodes& nodes, const SourceLocation& location = {}) {
    if (condition.is_false() ||
        (!condition.is_true() && !ends_in_break(then) && (then.empty() || ends_in_break(otherwise)))) {
      condition = negation(condition);
      std::swap(then, otherwise);
    }
    if (condition.is_true() || then.empty()) {
      nodes.insert(nodes.end(), then.begin(), then.end());
      return;
    }
    const SourceLocation inside = location.known() ? location : first_location(then);
    const Origin origin = context_.origin(inside.known() ? inside : first_location(otherwise));
    const Nodes after = ends_in_break(then) ? std::exchange(otherwise, {}) : Nodes{};
    nodes.push_back(make_node(origin, Branch{condition, {{}, std::move(then)}, {{}, std::move(otherwise)}}));
    nodes.insert(nodes.end(), after.begin(), after.end());
  }

  Context& context_;
  Body result_;
  std::unordered_map<int, int> loop_depth_;
  std::map<int, Expr> flags_;
};

}  // namespace

Body without_jumps(Context& context, const Flow& flow) { return JumpRemover(context).run(flow); }

}  // namespace sdfuse::core::lower
