#include "passes/schedule/cuda/band.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "analysis/estimate/strides.h"
#include "graph/linear.h"
#include "graph/make.h"
#include "passes/loops/band.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/tuning.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

Loop ascending_header(const Loop& loop) {
  Loop header = loop.step > 0
                    ? map_over(loop.index, loop.begin, loop.end, loop.step)
                    : map_over(loop.index, loop.begin + (trip_count(loop) - 1) * loop.step, loop.begin + 1, -loop.step);
  header.mapping = loop.mapping;
  return header;
}

double contiguity_of(const Expr& memlet, Use use, const Loop& loop) {
  const double weight = use == Use::Write ? tuning::kStoreWeight : 1;
  const auto stride = constant_stride(memlet, loop);
  if (!stride) return mentions(fastest_subscript(memlet), loop.index) ? weight * tuning::kIrregularContiguity : 0;
  const std::int64_t distance = std::abs(*stride);
  return distance == 0 || distance > tuning::kSameSector ? 0 : weight / static_cast<double>(distance);
}

// An element stays in a register during the innermost loops that do not move it.
double repeats_of(const ScheduleContext& context, const Expr& memlet, const std::vector<const Loop*>& around) {
  double repeats = 1;
  bool is_moved = std::ranges::any_of(memlet.operands(), &Expr::has_load);
  for (const Loop* loop : std::views::reverse(around)) {
    is_moved = is_moved || mentions(memlet, loop->index);
    if (is_moved) repeats *= static_cast<double>(context.estimate().trips(*loop));
  }
  return repeats;
}

double contiguity_within(const ScheduleContext& context, const Loop& loop, const Body& body,
                         std::set<std::string>& locals, std::vector<const Loop*>& around) {
  for (const ContainerPtr& local : body.locals) locals.insert(local->name);
  double sum = 0;
  for (const NodePtr& node : body.nodes) {
    for_each_memlet(*node, [&](const Expr& memlet, Use use) {
      if (memlet.operands().empty() || locals.contains(memlet.name())) return;
      if (const double share = contiguity_of(memlet, use, loop); share > 0)
        sum += share * repeats_of(context, memlet, around);
    });
    if (node->as<Loop>() != nullptr) around.push_back(node->as<Loop>());
    for (const Body* inner : bodies_of(*node)) sum += contiguity_within(context, loop, *inner, locals, around);
    if (node->as<Loop>() != nullptr) around.pop_back();
  }
  return sum;
}

}  // namespace

Band band_of(const NodePtr& map) {
  const auto is_known_at_launch = [](const Loop& loop) { return !reads_device(loop.begin) && !reads_device(loop.end); };
  Band band = Band::of(map, is_known_at_launch);
  for (Band sunk = band; sunk.body.nodes.size() <= tuning::kMostSunkStatements + 1 && sunk.sink_prologue();
       band = sunk) {
    sunk = Band::of(sunk.node(), is_known_at_launch);
    if (sunk.loops.size() == band.loops.size()) break;
  }
  for (Loop& loop : band.loops) loop = ascending_header(loop);
  return band;
}

Body with_distinct_nodes(const Body& body) {
  Body result = body;
  for (NodePtr& node : result.nodes) node = make_node(node->origin, map_bodies(node, with_distinct_nodes)->kind);
  return result;
}

double likely_points(const ScheduleContext& context, const std::vector<Loop>& loops) {
  const double estimated = context.estimate().points(loops);
  const bool is_guessed = any_part(point_count(loops), [&](const Expr& part) {
    return part.is(Op::Load) || (part.is(Op::Variable) && context.is_size(part) && !context.hinted(part));
  });
  return is_guessed ? std::max<double>(estimated, tuning::kResidentThreads) : estimated;
}

double fewest_likely_points(const ScheduleContext& context, const std::vector<Loop>& loops) {
  const bool is_open = !loops.empty() && trip_count(loops.front()).has_load();
  return context.estimate().points({loops.begin() + (is_open ? 1 : 0), loops.end()});
}

Expr likely_count(const ScheduleContext& context, const Loop& loop) {
  Expr count;
  for_all_memlets(loop.body, [&](const Expr& memlet, Use) {
    for (std::size_t d = 0; d < memlet.operands().size(); ++d) {
      const auto line = slope_in(memlet.operand(d), loop.index);
      const Expr& extent = memlet.container()->shape[d];
      if (!line || std::abs(line->slope.as_int().value_or(0)) != 1) continue;
      const auto rank = [&](const Expr& size) { return std::pair(context.estimate().extent(size), -size.size()); };
      if (!count || rank(extent) > rank(count)) count = extent;
    }
  });
  return count ? maximum(count, Expr::integer(1)) : count;
}

double contiguity(const ScheduleContext& context, const Loop& loop, const Body& body) {
  std::set<std::string> locals;
  std::vector<const Loop*> around;
  return contiguity_within(context, loop, body, locals, around);
}

// A symbol in a subscript is where the array starts, as a rule, and that is aligned.
Expr lead_to_alignment(const Loop& loop, const Body& body) {
  std::array<double, tuning::kRowAlignment> votes = {};
  for_all_memlets(body, [&](const Expr& memlet, Use use) {
    if (memlet.operands().empty() || constant_stride(memlet, loop) != loop.step) return;
    const Expr offset = Expr::integer(LinearForm::of(fastest_subscript(memlet)).constant);
    votes.at(*floor_mod(offset, tuning::kRowAlignment).as_int()) += writes(use) ? tuning::kStoreWeight : 1;
  });
  const auto commonest = std::ranges::max_element(votes);
  if (*commonest == 0) return Expr::integer(0);
  const Expr first = loop.begin + (commonest - votes.begin());
  return floor_mod(loop.step > 0 ? first : -first - 1, tuning::kRowAlignment);
}

void order_for_coalescing(const ScheduleContext& context, Band& band) {
  if (band.loops.size() < 2) return;
  auto best = band.loops.begin();
  double best_score = 0;
  for (auto loop = band.loops.begin(); loop != band.loops.end(); ++loop) {
    if (const double score = contiguity(context, *loop, band.body); score >= best_score) {
      best = loop;
      best_score = score;
    }
  }
  band.move(best - band.loops.begin(), band.loops.size() - 1);
}

}  // namespace sdfuse::core::cuda
