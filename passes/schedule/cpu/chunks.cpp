#include "passes/schedule/cpu/chunks.h"

#include <algorithm>
#include <tuple>

#include "analysis/estimate/formula.h"
#include "analysis/estimate/prices.h"
#include "analysis/updates.h"
#include "graph/make.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/strips.h"
#include "passes/schedule/cpu/kernels.h"
#include "passes/storage/workspace.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

// An even number, which two threads share evenly, or 1.
Expr chunk_count(const Expr& work, const std::vector<Reduction>& reductions, const MemoryBudget& budget) {
  Expr elements = Expr::integer(tuning::kChunkOverhead);
  for (const Reduction& reduction : reductions) {
    if (!reduction.is_single_element()) elements = elements + updated_elements(reduction);
  }
  const auto pairs = [&](std::int64_t price) {
    return elements.as_int() ? floor_div(work, *elements.as_int() * price)
                             : fold(Op::FloorDiv, {work, elements * price});
  };
  const Expr count =
      maximum(pairs(tuning::kWorkPerPair), minimum(pairs(tuning::kWorkPerEarlyPair), Expr::integer(2))) * 2;
  Expr most = Expr::integer(tuning::kMostChunks);
  if (!std::ranges::all_of(reductions, &Reduction::is_single_element)) {
    const bool is_as_written = std::ranges::all_of(reductions, [&](const Reduction& reduction) {
      return reduction.is_single_element() || budget.is_reduced(*reduction.container);
    });
    const Expr room = fold(Op::FloorDiv, {budget.partial_elements(), elements * 2}) * 2;
    most = minimum(is_as_written ? maximum(room, Expr::integer(tuning::kChunksOfAnyMap)) : room, most);
  }
  return maximum(minimum(count, most), Expr::integer(1));
}

Expr likely_work(const NodePtr& map, const Place& place) {
  constexpr double kMost = 1e18;
  return Expr::integer(static_cast<std::int64_t>(std::min(place.estimate.total(*map, own_cost), kMost)));
}

/// Elements that nothing updated get the identity, which leaves them as they are.
Body combined(const Partials& partials, Op op, const Expr& count, const Origin& origin, NameSupply& names) {
  const auto add_chunks = [&](const Expr& element) {
    const Loop chunk = ordered(map_over(names.fresh("chunk"), count));
    const Expr sum = fold(op, {element, partials.at(element, index_of(chunk))});
    return around(origin, chunk, body_of({assignment(origin, element, sum)}));
  };
  return partials.for_each_element(origin, names, add_chunks).nest();
}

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
  const Expr rows = result.needs_several ? floor_div(most, 2) * 2 : Expr::integer(tuning::kMostChunks);
  const Expr chunk = Expr::variable(context.fresh("chunk"));

  std::vector<Partials> partials;
  std::vector<Expr> scalars;
  Body per_chunk;
  Body finish;
  for (const Reduction& reduction : reductions) {
    const std::string stem = stem_of(reduction.container->name);
    const Partials& added = partials.emplace_back(reduction, Partials::Layout{rows}, context.fresh(stem + "_partials"));
    result.prologue.locals.push_back(added.array());
    // A chunk keeps a single element in a scalar.
    if (reduction.is_single_element()) {
      const Expr own = scalars.emplace_back(Expr::load(context.transient(stem + "_chunk", reduction.container->type)));
      append(per_chunk, declare(origin, {{reduction, own}}));
      finish.nodes.push_back(assignment(origin, added.at(reduction.target(), chunk), own));
    } else {
      scalars.emplace_back();
      append(per_chunk, added.cleared(origin, chunk, context.names()));
    }
    append(result.combine, guarded(origin, fixed_in_bounds(reduction, place, context.analyses().solver()),
                                   combined(added, reduction.op, result.count, origin, context.names())));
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
  loop.body = redirected(loop.body, reductions, [&](std::size_t n, const Expr& target) {
    return scalars[n] ? scalars[n] : partials[n].at(target, chunk);
  });
  per_chunk.nodes.push_back(make_node(origin, std::move(loop)));
  append(per_chunk, finish);
  result.chunks = make_map(origin, chunk.name(), Expr::integer(0), result.count, std::move(per_chunk));
  return result;
}

}  // namespace sdfuse::core::cpu
