#include "graph/kinds.h"
#include "passes/normalize/normalize.h"
#include "passes/plan.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

bool is_short(const Loop& loop) {
  const auto trips = loop.begin.has_load() ? std::nullopt : trip_count(loop).as_int();
  return trips && *trips <= tuning::kMostUnrolledTrips;
}

// Unrolling pays when it makes a transient's subscripts constant, so that the array falls apart into scalars.
bool is_worth_unrolling(const Node& node, const Place& place) {
  const Loop& loop = *node.as<Loop>();
  std::int64_t nodes = 0;
  bool has_loop = false;
  bool has_long_loop = false;
  bool indexes_transient = false;
  bool writes_argument = false;
  for_each_node(loop.body, [&](const Node& inner) {
    ++nodes;
    const auto* inner_loop = inner.as<Loop>();
    has_loop = has_loop || inner_loop != nullptr;
    has_long_loop = has_long_loop || (inner_loop != nullptr && !is_short(*inner_loop)) || inner.as<MatMul>() != nullptr;
    for_each_memlet(inner, [&](const Expr& memlet, Use use) {
      const bool is_argument = memlet.container()->is_argument();
      indexes_transient = indexes_transient || (!is_argument && mentions(memlet, loop.index));
      writes_argument = writes_argument || (is_argument && writes(use));
    });
  });
  if (nodes * trip_count(loop).as_int().value_or(0) > tuning::kMostUnrolledNodes) return false;
  // Outside a wide map the loop may be the program's parallelism, or hold it. Only the set-up of tables goes.
  if (place.width <= tuning::kWideMap) return indexes_transient && !has_long_loop && !writes_argument;
  return indexes_transient || !has_loop;
}

}  // namespace

Answer plan_unroll(const Sequence& sequence, std::size_t position) {
  const Node& node = *sequence[position];
  const auto* loop = node.as<Loop>();
  if (loop == nullptr || !is_short(*loop) || is_scheduled(node) || breaks_out(loop->body) ||
      sequence.context.has_tree_order(node) || !is_worth_unrolling(node, sequence.place)) {
    return {};
  }
  return Plan{{Rule::Unroll, "unrolled " + describe(node), {node.origin}}, [=](Edits& edits) {
                Body copies;
                for (std::int64_t trip = 0; trip < trip_count(*loop).as_int().value_or(0); ++trip) {
                  const Body copy = substitute(loop->body, {{loop->index, loop->begin + trip * loop->step}});
                  append(copies, trip == 0 ? copy : with_fresh_names(copy, sequence.context.names()));
                }
                edits.replace(position, std::move(copies));
              }};
}

}  // namespace sdfuse::core
