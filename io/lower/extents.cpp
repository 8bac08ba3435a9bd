#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "analysis/bounds/symbolic.h"
#include "graph/linear.h"
#include "graph/traverse.h"
#include "io/lower/limits.h"
#include "io/lower/symbols.h"

namespace sdfuse::core::lower {
namespace {

/// What is assigned to each scalar transient. A value that cannot be known is the scalar itself.
using Values = std::map<std::string, std::vector<Expr>>;

Values values_in(const Body& program) {
  Values values;
  for_each_node(program, [&](const Node& node) {
    const auto* tasklet = node.as<Tasklet>();
    for_each_memlet(node, [&](const Expr& memlet, Use use) {
      if (!writes(use) || !memlet.container()->is_scalar() || memlet.container()->is_argument()) return;
      values[memlet.name()].push_back(use == Use::Write && tasklet != nullptr ? tasklet->value : memlet);
    });
  });
  return values;
}

/// By how much the statement `scalar = value` counts up, or 0.
std::int64_t increment_of(const Expr& scalar, const Expr& value) {
  return scalar.type() == Type::I64 ? std::max<std::int64_t>(constant_difference(value, scalar).value_or(0), 0) : 0;
}

/// Bounds the subscripts of each write by the loops around it, or failing that the extent that the file declares.
class ExtentFinder {
 public:
  ExtentFinder(const Context& context, const Body& program, const Body& unpruned)
      : context_(context), values_(values_in(program)), unpruned_values_(values_in(unpruned)) {
    for_each_node(program, [&](const Node& node) {
      for_each_memlet(node, [&](const Expr& memlet, Use use) {
        if (writes(use)) ++writes_left_[memlet.name()];
      });
    });
    find_growth(unpruned, Expr::integer(1));
    visit(program);
  }

  ContainerPtr bounded(const Container& container) const {
    Container result = container;
    const auto found = shapes_.find(container.name);
    for (std::size_t d = 0; d < result.rank(); ++d) {
      if (!context_.is_symbolic(result.shape[d]))
        result.shape[d] = found == shapes_.end() ? Expr::integer(0) : found->second[d];
    }
    return make_container(std::move(result));
  }

 private:
  /// `runs` is at least how often the body runs, or nothing.
  void find_growth(const Body& body, const Expr& runs) {
    for (const NodePtr& node : body.nodes) {
      const auto* tasklet = node->as<Tasklet>();
      if (const std::int64_t step = tasklet != nullptr ? increment_of(tasklet->target, tasklet->value) : 0) {
        Expr& growth = growth_.try_emplace(tasklet->target.name(), Expr::integer(0)).first->second;
        growth = growth && runs ? growth + runs * step : Expr();
      }
      Expr inside = node->as<While>() != nullptr ? Expr() : runs;
      if (const auto* loop = node->as<Loop>(); loop != nullptr && runs)
        inside = context_.is_symbolic(trip_count(*loop)) ? runs * maximum(trip_count(*loop), Expr::integer(0)) : Expr();
      for (const Body* inner : bodies_of(*node)) find_growth(*inner, inside);
    }
  }

  void visit(const Body& body) {
    for (const NodePtr& node : body.nodes) {
      if (const auto* tasklet = node->as<Tasklet>()) note_write(*tasklet, *node);
      const auto* loop = node->as<Loop>();
      if (loop != nullptr) loops_.push_back(loop);
      const int conditions_before = std::exchange(unconditional_loops_, loop != nullptr ? unconditional_loops_ + 1 : 0);
      for (const Body* inner : bodies_of(*node)) visit(*inner);
      unconditional_loops_ = conditions_before;
      if (loop != nullptr) loops_.pop_back();
    }
  }

  void note_write(const Tasklet& tasklet, const Node& node) {
    const Container& container = *tasklet.target.container();
    if (!context_.open_sized.contains(container.name)) return;
    std::vector<Expr>& shape = shapes_.try_emplace(container.name, container.rank()).first->second;
    for (std::size_t d = 0; d < shape.size(); ++d) {
      if (context_.is_symbolic(container.shape[d])) continue;
      // A symbol made of an input changes the interface, so that comes last.
      Expr extent = largest(tasklet.target.operand(d) + 1, values_, false);
      if (!extent) extent = extent_of_operand(tasklet.value, tasklet.target.operand(d));
      if (!extent) extent = largest(container.shape[d], unpruned_values_, false);
      if (!extent) extent = largest(tasklet.target.operand(d) + 1, values_, true);
      if (!extent) extent = largest(container.shape[d], unpruned_values_, true);
      if (!extent) {
        throw Error(node.origin.location, "an array whose size has no bound in terms of the symbols ('" +
                                              stem_of(container.name) + "') is not supported");
      }
      shape[d] = shape[d] ? maximum(shape[d], extent) : extent;
    }
    --writes_left_[container.name];
  }

  /// In symbols alone; no expression if none is found.
  Expr largest(const Expr& expr, const Values& values, bool takes_inputs) const {
    const auto bound_data = [&](BoundSearch& search, const Expr& atom, bool upper) {
      const Expr& plain = atom.is(Op::Cast) ? atom.operand(0) : atom;
      if (takes_inputs && is_integer_input(plain)) return Expr::variable(plain.name());
      Expr result;
      if (!atom.is(Op::Load) || !values.contains(atom.name())) return result;
      // Over all the values that the scalar is ever given.
      const Expr growth = upper && growth_.contains(atom.name()) ? growth_.at(atom.name()) : Expr();
      for (const Expr& value : values.at(atom.name())) {
        if (growth && increment_of(atom, value) > 0) continue;
        const Expr own = mentions(value, atom.name()) ? Expr() : search.bound(converted(Type::I64, value), upper);
        if (!own) return Expr();
        result = result ? fold(upper ? Op::Max : Op::Min, {result, own}) : own;
      }
      return result && growth ? result + growth : result;
    };
    return BoundSearch(
               loops_, [&](const Expr& part) { return context_.is_symbolic(part); }, bound_data)
        .bound(expr, true);
  }

  bool is_integer_input(const Expr& expr) const {
    return expr.is(Op::Load) && is_integer(expr.type()) && expr.container()->is_scalar() &&
           expr.container()->is_argument() && !writes_left_.contains(expr.name());
  }

  /// A loop from 0 that reads along an array cannot be longer than the array, wherever the data say it starts and ends.
  Expr extent_of_operand(const Expr& value, const Expr& index) const {
    const auto innermost = loops_.end() - unconditional_loops_;
    const auto loop =
        std::find_if(innermost, loops_.end(), [&](const Loop* l) { return Expr::variable(l->index) == index; });
    if (loop == loops_.end() || (*loop)->begin.as_int() != 0 || (*loop)->step != 1) return {};
    for (std::size_t d = 0; d < value.operands().size(); ++d) {
      const auto line = value.is(Op::Load) ? slope_in(value.operand(d), index.name()) : std::nullopt;
      const bool moves = line && line->slope.as_int().value_or(0) != 0;
      if (Expr extent = moves ? known_extent(*value.container(), d) : extent_of_operand(value.operand(d), index))
        return extent;
      if (is_lazy(value.op())) break;
    }
    return {};
  }

  Expr known_extent(const Container& container, std::size_t dimension) const {
    if (context_.is_symbolic(container.shape[dimension])) return container.shape[dimension];
    const auto found = shapes_.find(container.name);
    return found != shapes_.end() && writes_left_.at(container.name) == 0 ? found->second[dimension] : Expr();
  }

  const Context& context_;
  Values values_;
  Values unpruned_values_;
  std::map<std::string, Expr> growth_;  ///< Of each counter: all that is ever added to it, or nothing.
  std::map<std::string, int> writes_left_;
  std::map<std::string, std::vector<Expr>> shapes_;
  std::vector<const Loop*> loops_;
  int unconditional_loops_ = 0;  ///< The innermost loops, with no branch between them and the current node.
};

}  // namespace

Body bound_open_extents(Context& context, const Body& body, const Body& unpruned) {
  if (context.open_sized.empty()) return body;
  const ExtentFinder finder(context, body, unpruned);
  std::map<std::string, ContainerPtr> replacements;
  for_each_local(body, [&](const ContainerPtr& local) {
    if (context.open_sized.contains(local->name)) replacements[local->name] = finder.bounded(*local);
  });
  std::set<std::string> inputs;
  for (const auto& [name, container] : replacements) {
    for (const Expr& extent : container->shape) {
      for_each_part(extent, [&](const Expr& part) {
        if (part.is(Op::Variable) && context.symbols.insert(part.name()).second) inputs.insert(part.name());
      });
    }
  }
  const auto is_input = [&](const Expr& part) { return part.is(Op::Load) && inputs.contains(part.name()); };
  return rewrite_exprs(replace_containers(body, replacements), [&](const Expr& expr) {
    return transform(expr, [&](const Expr& part) {
      // A symbol has 64 bits, and the caller's value fits the type that it had.
      const bool is_widened = part.is(Op::Cast) && part.type() == Type::I64 && part.operand(0).is(Op::Cast) &&
                              part.operand(0).operand(0).is(Op::Variable) &&
                              inputs.contains(part.operand(0).operand(0).name());
      if (is_widened) return part.operand(0).operand(0);
      return is_input(part) ? converted(part.type(), Expr::variable(part.name())) : part;
    });
  });
}

}  // namespace sdfuse::core::lower
