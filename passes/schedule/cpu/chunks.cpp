#include "passes/schedule/cpu/chunks.h"

#include <algorithm>
#include <tuple>

#include "analysis/estimate/formula.h"
#include "analysis/estimate/prices.h"
#include "graph/make.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/strips.h"
#include "passes/schedule/cpu/kernels.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core::cpu {
namespace {

constexpr std::int64_t kMostChunks = 512;
constexpr std::int64_t kChunksOfAnyMap = 64;   // However large their partial results are.
constexpr std::int64_t kChunkOverhead = 1024;  // In elements of partial results.
// The operations per element of partial results that pay for one of the first two pairs of chunks, and for a later one.
constexpr std::int64_t kWorkPerEarlyPair = 32;
constexpr std::int64_t kWorkPerPair = 512;

std::vector<Expr> free_extents(const Reduction& reduction) {
  std::vector<Expr> extents;
  for (std::size_t d = 0; d < reduction.fixed.size(); ++d) {
    if (!reduction.fixed[d]) extents.push_back(reduction.container->shape[d]);
  }
  return extents;
}

// An even number, which two threads share evenly, or 1.
Expr chunk_count(const Expr& work, const std::vector<Reduction>& reductions, const MemoryBudget& budget) {
  Expr elements = Expr::integer(kChunkOverhead);
  for (const Reduction& reduction : reductions) {
    if (!reduction.is_single_element()) elements = elements + element_count({.shape = free_extents(reduction)});
  }
  const auto pairs = [&](std::int64_t price) {
    return elements.as_int() ? floor_div(work, *elements.as_int() * price)
                             : fold(Op::FloorDiv, {work, elements * price});
  };
  const Expr count = maximum(pairs(kWorkPerPair), minimum(pairs(kWorkPerEarlyPair), Expr::integer(2))) * 2;
  Expr most = Expr::integer(kMostChunks);
  if (!std::ranges::all_of(reductions, &Reduction::is_single_element)) {
    const bool is_as_written = std::ranges::all_of(reductions, [&](const Reduction& reduction) {
      return reduction.is_single_element() || budget.is_reduced(*reduction.container);
    });
    const Expr room = fold(Op::FloorDiv, {budget.partial_elements(), elements * 2}) * 2;
    most = minimum(is_as_written ? maximum(room, Expr::integer(kChunksOfAnyMap)) : room, most);
  }
  return maximum(minimum(count, most), Expr::integer(1));
}

Expr likely_work(const NodePtr& map, const Place& place) {
  constexpr double kMost = 1e18;
  return Expr::integer(static_cast<std::int64_t>(std::min(place.estimate.total(*map, own_cost), kMost)));
}

/// One reduction's array of partial results: a row per chunk.
class Partials {
 public:
  Partials(const Reduction& reduction, const Expr& rows, const Origin& origin, NameSupply& names)
      : reduction_(reduction), origin_(origin), names_(names) {
    std::vector<Expr> shape = free_extents(reduction);
    shape.insert(shape.begin(), rows);
    const std::string stem = stem_of(reduction.container->name);
    rows_ = make_transient(names.fresh(stem + "_partials"), reduction.container->type, std::move(shape));
    if (reduction.is_single_element()) own_ = make_transient(names.fresh(stem + "_chunk"), rows_->type);
  }

  const ContainerPtr& rows() const { return rows_; }

  /// Where a chunk puts an update of `target`.
  Expr in_place_of(const Expr& target, const Expr& chunk) const { return own_ ? Expr::load(own_) : row(target, chunk); }

  Body start(const Expr& chunk) const {
    if (own_) return {{own_}, {assignment(origin_, Expr::load(own_), reduction_.identity())}};
    return for_each_element([&](const Expr& e) { return assignment(origin_, row(e, chunk), reduction_.identity()); });
  }

  Body finish(const Expr& chunk) const {
    return own_ ? body_of({assignment(origin_, Expr::load(rows_, {chunk}), Expr::load(own_))}) : Body{};
  }

  /// Elements that nothing updated get the identity, which leaves them as they are.
  Body combine(const Expr& count) const {
    return for_each_element([&](const Expr& element) {
      const Expr chunk = Expr::variable(names_.fresh("chunk"));
      return make_for(origin_, chunk.name(), Expr::integer(0), count,
                      body_of({assignment(origin_, element, fold(reduction_.op, {element, row(element, chunk)}))}));
    });
  }

 private:
  Expr row(const Expr& element, const Expr& chunk) const {
    std::vector<Expr> subscripts{chunk};
    for (std::size_t d = 0; d < reduction_.fixed.size(); ++d) {
      if (!reduction_.fixed[d]) subscripts.push_back(element.operand(d));
    }
    return Expr::load(rows_, std::move(subscripts));
  }

  Body for_each_element(const std::function<NodePtr(const Expr&)>& statement) const {
    std::vector<Expr> subscripts = reduction_.fixed;
    for (Expr& subscript : subscripts) {
      if (!subscript) subscript = Expr::variable(names_.fresh("element"));
    }
    Body body = body_of({statement(Expr::load(reduction_.container, subscripts))});
    for (std::size_t d = subscripts.size(); d-- > 0;) {
      if (reduction_.fixed[d]) continue;
      body = body_of({make_map(origin_, subscripts[d].name(), Expr::integer(0), reduction_.container->shape[d], body)});
    }
    return body;
  }

  const Reduction& reduction_;
  const Origin& origin_;
  NameSupply& names_;
  ContainerPtr rows_;
  ContainerPtr own_;  ///< A chunk keeps a single element in a scalar.
};

// A fixed subscript may be out of bounds if no update runs.
Expr fixed_in_bounds(const Reduction& reduction, const Place& place, Solver& solver) {
  Expr condition = Expr::boolean(true);
  for (std::size_t d = 0; d < reduction.fixed.size(); ++d) {
    const Expr& subscript = reduction.fixed[d];
    if (!subscript) continue;
    for (const Expr& claim : {at_least(subscript, Expr::integer(0)), less(subscript, reduction.container->shape[d])}) {
      if (subscript.has_load() || !solver.proves(place.facts, claim)) condition = both(condition, claim);
    }
  }
  return condition;
}

}  // namespace

std::int64_t likely_chunks(const NodePtr& map, const std::vector<Reduction>& reductions, const Place& place,
                           const MemoryBudget& budget) {
  return std::min(place.estimate.value(chunk_count(likely_work(map, place), reductions, budget)).value_or(1),
                  place.estimate.trips(*map->as<Loop>()));
}

Chunked in_chunks(const NodePtr& map, const std::vector<Reduction>& reductions, const Place& place,
                  ScheduleContext& context) {
  const Origin& origin = map->origin;
  Loop loop = *map->as<Loop>();
  const Expr work = work_of(*map);
  const Expr wanted = chunk_count(work, reductions, context.budget());
  const Expr most = context.is_size(work) ? wanted : chunk_count(likely_work(map, place), reductions, context.budget());

  Chunked result{.count = Expr::load(make_transient(context.fresh("chunks"), Type::I64)),
                 .needs_several = !std::ranges::all_of(reductions, &Reduction::is_single_element)};
  result.prologue = {{result.count.container()}, {assignment(origin, result.count, minimum(wanted, most))}};
  // An even number of rows, which is 0 where there is only one chunk.
  const Expr rows = result.needs_several ? floor_div(most, 2) * 2 : Expr::integer(kMostChunks);
  const Expr chunk = Expr::variable(context.fresh("chunk"));

  std::vector<Partials> partials;
  Body per_chunk;
  for (const Reduction& reduction : reductions) {
    const Partials& added = partials.emplace_back(reduction, rows, origin, context.names());
    result.prologue.locals.push_back(added.rows());
    append(per_chunk, added.start(chunk));
    append(result.combine, guarded(origin, fixed_in_bounds(reduction, place, context.analyses().solver()),
                                   added.combine(result.count)));
  }
  const auto start_of = [&, begin = loop.begin, trips = maximum(trip_count(loop), Expr::integer(0))](
                            const Expr& number) { return begin + start_of_share(number, trips, result.count); };
  for (const auto& [bound, name, number] :
       {std::tuple{&loop.begin, "chunk_begin", chunk}, {&loop.end, "chunk_end", chunk + 1}}) {
    *bound = Expr::load(per_chunk.locals.emplace_back(make_transient(context.fresh(name), Type::I64)));
    per_chunk.nodes.push_back(assignment(origin, *bound, start_of(number)));
  }
  const std::int64_t likely = std::max<std::int64_t>(likely_chunks(map, reductions, place, context.budget()), 1);
  result.typical = {{result.count.name(), likely},
                    {loop.begin.name(), place.estimate.value(map->as<Loop>()->begin).value_or(0)}};
  result.typical[loop.end.name()] = result.typical[loop.begin.name()] + place.estimate.trips(*map->as<Loop>()) / likely;
  loop.body = redirected(loop.body, reductions,
                         [&](std::size_t n, const Expr& target) { return partials[n].in_place_of(target, chunk); });
  per_chunk.nodes.push_back(make_node(origin, std::move(loop)));
  for (const Partials& each : partials) append(per_chunk, each.finish(chunk));
  result.chunks = make_map(origin, chunk.name(), Expr::integer(0), result.count, std::move(per_chunk));
  return result;
}

}  // namespace sdfuse::core::cpu
