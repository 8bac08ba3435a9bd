#include "graph/traverse.h"

#include <algorithm>

namespace sdfuse::core {
namespace {

template <typename Kind, typename... Kinds>
constexpr bool kIsAmong = (std::is_same_v<Kind, Kinds> || ...);

// The two functions below are the only ones that know where each kind keeps its parts. `Kind` is NodeKind or its const.
template <typename Kind, typename Visit>
void visit_bodies(Kind& kind, const Visit& visit) {
  std::visit(
      [&]<typename Qualified>(Qualified& node) {
        using Plain = std::remove_const_t<Qualified>;
        if constexpr (kIsAmong<Plain, Loop, While>) {
          visit(node.body);
        } else if constexpr (std::is_same_v<Plain, Pack>) {
          visit(node.members);
        } else if constexpr (std::is_same_v<Plain, Branch>) {
          visit(node.then);
          visit(node.otherwise);
        } else {
          static_assert(kIsAmong<Plain, Tasklet, Break, MatMul, Call, Barrier, Transfer>);
        }
      },
      kind);
}

Use use_of(CallArgument::Mode mode) {
  if (mode == CallArgument::Mode::Value) return Use::Value;
  return mode == CallArgument::Mode::Read ? Use::ReadRegion : Use::ModifyRegion;
}

template <typename Kind, typename Visit>
void visit_exprs(Kind& kind, const Visit& visit) {
  std::visit(
      [&]<typename Qualified>(Qualified& node) {
        using Plain = std::remove_const_t<Qualified>;
        if constexpr (std::is_same_v<Plain, Tasklet>) {
          visit(node.value, Use::Value);
          visit(node.target, node.resolve ? Use::Update : Use::Write);
        } else if constexpr (std::is_same_v<Plain, Loop>) {
          visit(node.begin, Use::Value);
          visit(node.end, Use::Value);
        } else if constexpr (kIsAmong<Plain, While, Branch>) {
          visit(node.condition, Use::Value);
        } else if constexpr (std::is_same_v<Plain, MatMul>) {
          for (auto* extent : {&node.rows, &node.columns, &node.depth}) visit(*extent, Use::Value);
          visit(node.a.origin, Use::ReadRegion);
          visit(node.b.origin, Use::ReadRegion);
          visit(node.c.origin, Use::ModifyRegion);
        } else if constexpr (std::is_same_v<Plain, Call>) {
          for (auto& argument : node.arguments) visit(argument.value, use_of(argument.mode));
        } else if constexpr (std::is_same_v<Plain, Transfer>) {
          visit(node.source, Use::ReadRegion);
          visit(node.target, Use::Write);
        } else {
          static_assert(kIsAmong<Plain, Break, Pack, Barrier>);
        }
      },
      kind);
}

void visit_reads(const Expr& expr, const UseVisitor& visit) {
  if (!expr.has_load()) return;
  for (const Expr& operand : expr.operands()) visit_reads(operand, visit);
  if (expr.is(Op::Load)) visit(expr, Use::Value);
}

Expr transform_loads(const Expr& expr, const ExprRewrite& rewrite) {
  if (!expr.has_load()) return expr;
  const Expr rebuilt = map_operands(expr, [&](const Expr& operand) { return transform_loads(operand, rewrite); });
  return expr.is(Op::Load) ? rewrite(rebuilt) : rebuilt;
}

Body redeclare(const Body& body, const std::map<std::string, ContainerPtr>& replacements) {
  Body result = body;
  for (ContainerPtr& local : result.locals) {
    if (const auto found = replacements.find(local->name); found != replacements.end()) local = found->second;
  }
  for (NodePtr& node : result.nodes) {
    node = map_bodies(node, [&](const Body& inner) { return redeclare(inner, replacements); });
  }
  return result;
}

}  // namespace

std::vector<const Body*> bodies_of(const Node& node) {
  std::vector<const Body*> bodies;
  visit_bodies(node.kind, [&](const Body& body) { bodies.push_back(&body); });
  return bodies;
}

void for_each_node(const Node& node, const std::function<void(const Node&)>& visit) {
  visit(node);
  visit_bodies(node.kind, [&](const Body& body) { for_each_node(body, visit); });
}

void for_each_node(const Body& body, const std::function<void(const Node&)>& visit) {
  for (const NodePtr& node : body.nodes) for_each_node(*node, visit);
}

bool any_node(const Node& node, const std::function<bool(const Node&)>& test) {
  bool found = test(node);
  visit_bodies(node.kind, [&](const Body& body) {
    found = found || std::ranges::any_of(body.nodes, [&](const NodePtr& child) { return any_node(*child, test); });
  });
  return found;
}

void for_each_local(const Body& body, const std::function<void(const ContainerPtr&)>& visit) {
  for (const ContainerPtr& local : body.locals) visit(local);
  for (const NodePtr& node : body.nodes) {
    visit_bodies(node->kind, [&](const Body& inner) { for_each_local(inner, visit); });
  }
}

void for_each_expr(const Node& node, const UseVisitor& visit) { visit_exprs(node.kind, visit); }

void for_each_memlet(const Node& node, const UseVisitor& visit) {
  visit_exprs(node.kind, [&](const Expr& expr, Use use) {
    if (use == Use::Value) return visit_reads(expr, visit);
    for (const Expr& subscript : expr.operands()) visit_reads(subscript, visit);
    visit(expr, use);
  });
}

NodePtr map_exprs(const NodePtr& node, const std::function<Expr(const Expr&, Use)>& rewrite) {
  std::vector<Expr> results;
  bool changed = false;
  visit_exprs(node->kind, [&](const Expr& expr, Use use) {
    results.push_back(rewrite(expr, use));
    changed = changed || !results.back().same_object(expr);
  });
  if (!changed) return node;
  NodeKind kind = node->kind;
  auto next = results.begin();
  visit_exprs(kind, [&](Expr& expr, Use) { expr = std::move(*next++); });
  return make_node(node->origin, std::move(kind));
}

NodePtr map_bodies(const NodePtr& node, const std::function<Body(const Body&)>& rewrite) {
  std::vector<Body> results;
  bool changed = false;
  visit_bodies(node->kind, [&](const Body& body) {
    results.push_back(rewrite(body));
    changed = changed || results.back() != body;
  });
  if (!changed) return node;
  NodeKind kind = node->kind;
  auto next = results.begin();
  visit_bodies(kind, [&](Body& body) { body = std::move(*next++); });
  return make_node(node->origin, std::move(kind));
}

NodePtr rewrite_exprs(const NodePtr& node, const ExprRewrite& rewrite) {
  return map_bodies(map_exprs(node, [&](const Expr& expr, Use) { return rewrite(expr); }),
                    [&](const Body& body) { return rewrite_exprs(body, rewrite); });
}

Body rewrite_exprs(const Body& body, const ExprRewrite& rewrite) {
  Body result = body;
  for (NodePtr& node : result.nodes) node = rewrite_exprs(node, rewrite);
  return result;
}

NodePtr rewrite_memlets(const NodePtr& node, const ExprRewrite& rewrite) {
  return rewrite_exprs(node, [&](const Expr& expr) { return transform_loads(expr, rewrite); });
}

Body rewrite_memlets(const Body& body, const ExprRewrite& rewrite) {
  return rewrite_exprs(body, [&](const Expr& expr) { return transform_loads(expr, rewrite); });
}

NodePtr substitute(const NodePtr& node, const Substitution& values) {
  return rewrite_exprs(node, [&](const Expr& expr) { return substitute(expr, values); });
}

Body substitute(const Body& body, const Substitution& values) {
  if (values.empty()) return body;
  return rewrite_exprs(body, [&](const Expr& expr) { return substitute(expr, values); });
}

Body replace_containers(const Body& body, const std::map<std::string, ContainerPtr>& replacements) {
  if (replacements.empty()) return body;
  return rewrite_memlets(redeclare(body, replacements), [&](const Expr& memlet) {
    const auto found = replacements.find(memlet.name());
    return found == replacements.end() ? memlet : Expr::load(found->second, memlet.operands());
  });
}

bool breaks_out(const Node& node) {
  const auto* branch = node.as<Branch>();
  return node.as<Break>() != nullptr ||
         (branch != nullptr && (breaks_out(branch->then) || breaks_out(branch->otherwise)));
}

bool breaks_out(const Body& body) {
  return std::ranges::any_of(body.nodes, [](const NodePtr& node) { return breaks_out(*node); });
}

void append(Body& body, const Body& more) {
  body.locals.insert(body.locals.end(), more.locals.begin(), more.locals.end());
  append(body, more.nodes);
}

void append(Body& body, const std::vector<NodePtr>& more) {
  body.nodes.insert(body.nodes.end(), more.begin(), more.end());
}

void for_all_memlets(const Body& body, const UseVisitor& visit) {
  for_each_node(body, [&](const Node& node) { for_each_memlet(node, visit); });
}

bool any_node(const Body& body, const std::function<bool(const Node&)>& test) {
  return std::ranges::any_of(body.nodes, [&](const NodePtr& node) { return any_node(*node, test); });
}

Body rewrite_tasklets(const Body& body, const TaskletRewrite& rewrite) {
  Body result{.locals = body.locals};
  for (const NodePtr& node : body.nodes) {
    if (const auto* tasklet = node->as<Tasklet>()) {
      append(result, rewrite(node, *tasklet));
    } else {
      result.nodes.push_back(map_bodies(node, [&](const Body& inner) { return rewrite_tasklets(inner, rewrite); }));
    }
  }
  return result;
}

}  // namespace sdfuse::core
