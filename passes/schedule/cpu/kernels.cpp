#include "passes/schedule/cpu/kernels.h"

#include <algorithm>
#include <set>

#include "graph/kinds.h"
#include "graph/linear.h"
#include "graph/traverse.h"
#include "passes/schedule/cpu/loops.h"

namespace sdfuse::core {
namespace {

constexpr std::int64_t kLeastParallelWork = 100'000;  // Some microseconds of vector code.
constexpr std::int64_t kMostNeglected = 16;           // Times the coefficient of a term that grows faster.
constexpr std::int64_t kUnknownTrips = 16;
constexpr std::int64_t kUnknownOuterTrips = 1 << 20;

bool is_grid(const Loop* loop) { return loop != nullptr && loop->mapping.level == Mapping::Level::Grid; }

// Bounds that the schedule has narrowed start with the one that usually decides.
Expr usual_bound(const Expr& bound) {
  return transform(bound, [](const Expr& part) {
    if (part.is(Op::Select)) return part.operand(1);
    if (part.is(Op::Mod)) return Expr::integer(0);
    const bool is_extreme = part.is(Op::Min) || part.is(Op::Max);
    return is_extreme ? part.operand(part.operand(0).as_int() && part.is(Op::Min) ? 1 : 0) : part;
  });
}

// Whether the map's iterations cut a range into as many equal chunks. Their number already reflects the work.
bool is_over_chunks(const Loop& map) {
  return map.end.is(Op::Load) && std::ranges::any_of(map.body.nodes, [&](const NodePtr& node) {
           const auto* tasklet = node->as<Tasklet>();
           return tasklet != nullptr && any_part(tasklet->value, [&](const Expr& part) {
                    return part.is(Op::FloorDiv) && part.operand(1) == map.end;
                  });
         });
}

class WorkEstimate {
 public:
  WorkEstimate(const Node& root, const NodePrice& price) : root_(root), price_(price) {
    for_each_node(root, [&](const Node& node) {
      for_each_expr(node, [&](const Expr& expr, Use use) {
        if (writes(use)) written_.insert(expr.name());
      });
      for (const Body* body : bodies_of(node)) {
        for (const ContainerPtr& local : body->locals) written_.insert(local->name);
      }
    });
  }

  Expr of(const Node& node) {
    const auto* loop = node.as<Loop>();
    Expr trips = loop != nullptr ? enter(*loop, &node == &root_)
                                 : Expr::integer(node.as<While>() != nullptr ? kUnknownTrips : 1);
    Expr work = Expr::integer(price_(node));
    for (const Body* body : bodies_of(node)) {
      for (const NodePtr& child : body->nodes) work = work + of(*child);
    }
    return trips * work;
  }

 private:
  // Gives the loop's index a typical value, and returns its trip count.
  Expr enter(const Loop& loop, bool is_root) {
    const auto typical = [&](const Expr& bound) { return substitute(usual_bound(bound), middles_); };
    Loop range{.begin = typical(loop.begin), .end = typical(loop.end), .step = loop.step};
    middles_[loop.index] = loop.step == 1 ? floor_div(range.begin + range.end, 2) : range.begin;
    if (const auto extent = cpu::constant_extent(loop)) range.end = range.begin + std::max<std::int64_t>(*extent, 0);
    // Before the node runs, an element may be out of bounds, and a scalar that it writes has another value.
    Expr trips = trip_count(range);
    const bool is_unknown = any_part(trips, [&](const Expr& part) {
      return part.is(Op::Load) && (!part.operands().empty() || written_.contains(part.name()));
    });
    if (!is_unknown || (is_root && range.end == loop.end && range.begin == loop.begin)) return trips;
    return Expr::integer(is_root ? kUnknownOuterTrips : kUnknownTrips);
  }

  const Node& root_;
  const NodePrice& price_;
  std::set<std::string> written_;
  Substitution middles_;
};

}  // namespace

bool is_parallel(const Node& node) { return is_grid_map(node) || node.as<Pack>() != nullptr; }

bool is_kernel(const Node& node) {
  if (is_parallel(node)) return true;
  if (!is_loop(node)) return false;
  return !any_node(node, [](const Node& part) { return is_parallel(part) || is_library_call(part); });
}

int launch_sites(const Body& body) {
  int sites = 0;
  for (const NodePtr& node : body.nodes) {
    if (is_kernel(*node) || is_library_call(*node)) {
      ++sites;
      continue;
    }
    const std::vector<const Body*> bodies = bodies_of(*node);
    const bool are_versions = bodies.size() == 2 && std::ranges::all_of(bodies, [&](const Body* version) {
                                return std::ranges::any_of(version->nodes, [&](const NodePtr& part) {
                                  return part->origin.id == node->origin.id;
                                });
                              });
    int inside = 0;
    for (const Body* inner : bodies)
      inside = are_versions ? std::max(inside, launch_sites(*inner)) : inside + launch_sites(*inner);
    sites += inside;
  }
  return sites;
}

std::vector<const Loop*> grid_of(const Loop& outermost) {
  std::vector<const Loop*> grid{&outermost};
  while (grid.back()->body.nodes.size() == 1 && is_grid(grid.back()->body.nodes.front()->as<Loop>())) {
    grid.push_back(grid.back()->body.nodes.front()->as<Loop>());
  }
  return grid;
}

bool has_uneven_work(const Loop& outermost) {
  const std::vector<const Loop*> grid = grid_of(outermost);
  return std::ranges::any_of(grid.back()->body.nodes, [&](const NodePtr& node) {
    return any_node(*node, [&](const Node& part) {
      const auto* loop = part.as<Loop>();
      if (loop == nullptr) return part.as<While>() != nullptr || part.as<Break>() != nullptr;
      if (cpu::constant_extent(*loop)) return false;
      const LinearForm trips = LinearForm::of(loop->end - loop->begin);
      return std::ranges::any_of(trips.terms, [&](const LinearForm::Term& term) {
        const bool is_direct = term.atom.is(Op::Variable) || term.atom.has_load();
        return is_direct &&
               std::ranges::any_of(grid, [&](const Loop* outer) { return mentions(term.atom, outer->index); });
      });
    });
  });
}

bool is_prefix_sum(const Loop& loop) {
  if (loop.is_map() || loop.step != 1 || !loop.body.locals.empty() || loop.body.nodes.size() != 2) return false;
  const auto* add = loop.body.nodes[0]->as<Tasklet>();
  const auto* store = loop.body.nodes[1]->as<Tasklet>();
  if (add == nullptr || store == nullptr || add->resolve || store->resolve || !add->value.is(Op::Add)) return false;

  const Container& sum = *add->target.container();
  const bool is_word = sum.type == Type::U32 || sum.type == Type::U64;
  if (!is_word || !sum.is_scalar() || sum.space != Space::Private || add->value.operand(0) != add->target) return false;

  const Container& array = *store->target.container();
  const std::vector<Expr>& subscripts = store->target.operands();
  if (array.is_scalar() || array.may_alias || !array.strides.empty() || array.type != sum.type) return false;
  const Expr& term = add->value.operand(1);
  return subscripts.back() == Expr::variable(loop.index) && std::ranges::none_of(subscripts, &Expr::has_load) &&
         !mentions(term, sum.name) && !mentions(term, array.name) && !mentions(store->value, array.name) &&
         !mentions(loop.begin, sum.name);
}

Expr total_of(const Node& node, const NodePrice& price) { return WorkEstimate(node, price).of(node); }

Expr work_of(const Node& node) { return total_of(node, cpu::own_cost); }

Expr leading_terms(const Expr& estimate) {
  const LinearForm all = LinearForm::of(estimate);
  const auto is_outgrown = [&](const std::vector<Expr>& factors, std::int64_t coefficient) {
    return std::ranges::any_of(all.terms, [&](const LinearForm::Term& other) {
      const std::vector<Expr> more = flatten(Op::Mul, other.atom);
      return more.size() > factors.size() && std::abs(coefficient) / kMostNeglected <= other.coefficient &&
             other.coefficient > 0 &&
             std::ranges::all_of(factors, [&](const Expr& factor) { return std::ranges::count(more, factor) > 0; });
    });
  };
  LinearForm leading{.constant = is_outgrown({}, all.constant) ? 0 : all.constant};
  for (const LinearForm::Term& term : all.terms) {
    if (!is_outgrown(flatten(Op::Mul, term.atom), term.coefficient)) leading.terms.push_back(term);
  }
  return leading.to_expr();
}

Expr array_bytes(const Effects& effects) {
  Expr bytes = Expr::integer(0);
  for (const StorageEffects& storage : effects.storages()) {
    const Container& container = *storage.container;
    if (!container.is_scalar()) bytes = bytes + element_count(container) * size_of(container.type);
  }
  return leading_terms(bytes);
}

Expr is_worth_threads(const Node& node) {
  if (const auto* loop = node.as<Loop>(); loop != nullptr && is_over_chunks(*loop)) {
    return greater(loop->end, Expr::integer(1));
  }
  return at_least(leading_terms(work_of(node)), Expr::integer(kLeastParallelWork));
}

}  // namespace sdfuse::core
