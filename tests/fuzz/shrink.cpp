#include <algorithm>
#include <unordered_set>

#include "graph/traverse.h"
#include "io/text/text.h"
#include "tests/fuzz/check.h"

namespace sdfuse::core::fuzz {
namespace {

/// Makes the one simplification with a given number, counting all that are possible from the outside in.
class Simplifier {
 public:
  explicit Simplifier(int number) : skip_(number) {}

  bool found() const { return skip_ < 0; }

  Body of_structure(const Body& body) {
    Body result{body.locals, {}};
    for (const NodePtr& node : body.nodes) {
      if (takes_next()) continue;
      if (const std::optional<Body> inner = unwrapped(*node)) {
        append(result, *inner);
      } else {
        result.nodes.push_back(map_bodies(node, [&](const Body& part) { return of_structure(part); }));
      }
    }
    return result;
  }

  Body of_expressions(const Body& body) {
    Body result = body;
    for (NodePtr& node : result.nodes) {
      node = map_exprs(
          node, [&](const Expr& expr, Use use) { return use == Use::Value ? simpler(expr) : in_operands(expr); });
      node = map_bodies(node, [&](const Body& part) { return of_expressions(part); });
    }
    return result;
  }

 private:
  bool takes_next() { return skip_-- == 0; }

  std::optional<Body> unwrapped(const Node& node) {
    for (const Body* inner : bodies_of(node)) {
      if (!takes_next()) continue;
      const auto* loop = node.as<Loop>();
      return loop == nullptr ? *inner : substitute(*inner, {{loop->index, loop->begin}});
    }
    return std::nullopt;
  }

  Expr simpler(const Expr& expr) {
    if (found()) return expr;
    if (expr.has_load() && takes_next()) return converted(expr.type(), Expr::integer(1));
    for (const Expr& operand : expr.operands()) {
      if (!expr.is(Op::Load) && operand.type() == expr.type() && takes_next()) return operand;
    }
    return in_operands(expr);
  }

  Expr in_operands(const Expr& expr) {
    return map_operands(expr, [&](const Expr& operand) { return simpler(operand); });
  }

  int skip_;
};

Body without_locals(Body body, const std::function<bool(const ContainerPtr&)>& is_unused) {
  std::erase_if(body.locals, is_unused);
  for (NodePtr& node : body.nodes)
    node = map_bodies(node, [&](const Body& inner) { return without_locals(inner, is_unused); });
  return body;
}

void drop_unused_containers(Program& program) {
  std::unordered_set<std::string> used;
  for_each_node(program.body, [&](const Node& node) {
    for_each_memlet(node, [&](const Expr& memlet, Use) { used.insert(memlet.name()); });
  });
  const auto is_unused = [&](const ContainerPtr& container) { return !used.contains(container->name); };
  std::erase_if(program.arguments, is_unused);
  program.body = without_locals(program.body, is_unused);
}

class Shrinker {
 public:
  Shrinker(Trial trial, Failure failure, const Optimizer& optimizer)
      : trial_(std::move(trial)), failure_(std::move(failure)), optimizer_(optimizer) {}

  std::pair<Trial, Failure> run() {
    // All the sizes stay until the end, since they also show when a step has made the program invalid.
    while (shrink_program(&Simplifier::of_structure) || shrink_program(&Simplifier::of_expressions)) {
    }
    attempt([](Trial& trial) { trial.options.hints.clear(); });
    attempt([](Trial& trial) { trial.options.defines.clear(); });
    for (const Rule rule : std::set(trial_.options.disabled))
      attempt([&](Trial& trial) { trial.options.disabled.erase(rule); });
    // Reading the text again gives the nodes the lines that the report shows, less its comments.
    attempt([](Trial& trial) { trial.program = parse_text(to_text(trial.program), "random.sfg"); });
    for (const Sizes& sizes : std::vector(trial_.sizes)) attempt([&](Trial& trial) { std::erase(trial.sizes, sizes); });
    return {trial_, failure_};
  }

 private:
  bool attempt(const std::function<void(Trial&)>& change) {
    Trial candidate = trial_;
    change(candidate);
    if (find_flaw(candidate)) return false;
    const std::optional<Failure> failure = run_checks(candidate, {failure_.check}, optimizer_).failure;
    if (!failure || failure->check != failure_.check || failure->threw != failure_.threw) return false;
    trial_ = std::move(candidate);
    failure_ = *failure;
    return true;
  }

  bool shrink_program(Body (Simplifier::*simplify)(const Body&)) {
    bool shrank = false;
    for (int number = 0;;) {
      Simplifier simplifier(number);
      const Body body = (simplifier.*simplify)(trial_.program.body);
      if (!simplifier.found()) return shrank;
      const bool accepted = attempt([&](Trial& trial) {
        trial.program.body = body;
        drop_unused_containers(trial.program);
      });
      shrank = shrank || accepted;
      if (!accepted) ++number;
    }
  }

  Trial trial_;
  Failure failure_;
  const Optimizer& optimizer_;
};

}  // namespace

std::pair<Trial, Failure> shrink(Trial trial, Failure failure, const Optimizer& optimizer) {
  return Shrinker(std::move(trial), std::move(failure), optimizer).run();
}

}  // namespace sdfuse::core::fuzz
