#include <unordered_map>

#include "analysis/values/flow.h"
#include "graph/extremes.h"
#include "graph/kinds.h"
#include "passes/normalize/normalize.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

class StatementMerger {
 public:
  explicit StatementMerger(const Body& program) {
    for_all_memlets(program, [&](const Expr& memlet, Use use) {
      const bool is_scalar_transient = memlet.operands().empty() && !memlet.container()->is_argument();
      if (is_scalar_transient) uses_[memlet.name()] += is_region(use) ? 3 : 1;
    });
  }

  Body rewrite(const Body& body) {
    Body result{.locals = body.locals};
    std::unordered_map<std::string, Definition> definitions;
    for (const ContainerPtr& local : body.locals) {
      // One write and one read.
      if (const auto found = uses_.find(local->name); found != uses_.end() && found->second == 2)
        definitions[local->name] = {};
    }
    for (NodePtr node : body.nodes) {
      if (!definitions.empty() && node->as<While>() == nullptr) node = absorb(node, definitions, result);
      if (!is_scheduled(*node)) node = map_bodies(node, [&](const Body& inner) { return rewrite(inner); });
      mark_written(*node);
      const auto* tasklet = node->as<Tasklet>();
      if (tasklet != nullptr && !tasklet->resolve) {
        const auto found = definitions.find(tasklet->target.name());
        if (found != definitions.end()) found->second = {result.nodes.size(), clock_.now()};
      }
      result.nodes.push_back(std::move(node));
    }
    std::erase(result.nodes, nullptr);
    return result;
  }

 private:
  struct Definition {
    std::size_t position = 0;
    int time = 0;  // 0 until the walk has passed it.
  };

  void mark_written(const Node& node) {
    const auto mark = [&](const Node& writer) {
      for_each_expr(writer, [&](const Expr& expr, Use use) {
        if (writes(use)) clock_.note_write(*expr.container());
      });
    };
    // The walk marks all other nested writes as it passes them.
    is_scheduled(node) ? for_each_node(node, mark) : mark(node);
  }

  NodePtr absorb(const NodePtr& user, const std::unordered_map<std::string, Definition>& definitions,
                 Body& earlier) const {
    return map_exprs(user, [&](const Expr& whole, Use use) {
      int size = whole.size();
      const ExprRewrite inline_value = [&](const Expr& part) {
        const auto found = part.is(Op::Load) ? definitions.find(part.name()) : definitions.end();
        if (found == definitions.end() || found->second.time == 0) return part;
        NodePtr& definition = earlier.nodes[found->second.position];
        Expr value = definition->as<Tasklet>()->value;
        const bool belongs_here =
            definition->origin.location == user->origin.location || value.is(Op::Load) || size == 1;
        const bool fits = size == 1 || size + value.size() <= tuning::kLargestMergedExpression;
        if (!belongs_here || !fits || !clock_.is_unchanged_since(value, found->second.time)) return part;
        size += value.size();
        definition = nullptr;
        return as_stored(value);
      };
      if (use == Use::Value) return transform(whole, inline_value);
      return map_operands(whole, [&](const Expr& subscript) { return transform(subscript, inline_value); });
    });
  }

  std::unordered_map<std::string, int> uses_;
  WriteClock clock_;
};

}  // namespace

Body merge_statements(const Body& body) { return StatementMerger(body).rewrite(body); }

}  // namespace sdfuse::core
