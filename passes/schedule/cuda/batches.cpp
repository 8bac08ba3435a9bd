#include "passes/schedule/cuda/batches.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/bounds/symbolic.h"
#include "analysis/dependence.h"
#include "analysis/estimate/prices.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/schedule/cuda/band.h"
#include "passes/schedule/cuda/kernel.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/schedule/cuda/streams.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

class Batcher {
 public:
  Batcher(ScheduleContext& context, double threads) : context_(context), threads_(threads) {}

  Body rewrite(const Body& body, const Estimate& estimate, bool is_in_thread) {
    Body result = body;
    for (NodePtr& node : result.nodes) {
      const auto* loop = node->as<Loop>();
      const bool is_last_map = is_block_map(*node) && !any_node(loop->body, is_block_map);
      NodePtr batched;
      if (loop != nullptr && (is_last_map || is_in_thread) && !any_node(loop->body, repeats)) {
        batched = is_last_map ? in_passes(node, estimate.trips(*loop)) : in_batches(node, estimate.trips(*loop));
      }
      const Estimate inside = loop != nullptr ? estimate.inside(*loop) : estimate;
      node = batched ? batched : map_bodies(node, [&](const Body& inner) {
        return rewrite(inner, inside, is_last_map || is_in_thread);
      });
    }
    return result;
  }

 private:
  static bool repeats(const Node& node) {
    const auto* loop = node.as<Loop>();
    return loop != nullptr ? most_trips(*loop).value_or(INT64_MAX) >= tuning::kShortestSweep : is_loop(node);
  }

  // Each thread's passes over a block map are a loop like any other.
  NodePtr in_passes(const NodePtr& node, std::int64_t likely_trips) {
    Loop passes = ordered(*node->as<Loop>());
    const Mapping mapping = node->as<Loop>()->mapping;
    const std::int64_t count = likely_trips / mapping.width;
    if (any_node(passes.body, is_tree) || count < tuning::kCompilersBatch) return nullptr;
    Loop lanes = map_over(context_.fresh("lane"), Expr::integer(mapping.width));
    lanes.mapping = mapping;
    passes.begin = passes.begin + index_of(lanes) * passes.step;
    passes.step *= mapping.width;
    const NodePtr batched = in_batches(make_node(node->origin, passes), std::max(count, tuning::kShortestSweep));
    // The bounds were evaluated once, before any thread began.
    if (!batched || Effects(node).changes(passes.begin)) return nullptr;
    return around(node->origin, lanes, body_of({batched})).nodes[0];
  }

  static bool subscripts_small_array(const Loop& loop) {
    bool found = false;
    for_all_memlets(loop.body, [&](const Expr& memlet, Use) {
      found = found ||
              (is_small(*memlet.container()) && !memlet.container()->is_argument() && mentions(memlet, loop.index));
    });
    return found;
  }

  static bool is_short(const Loop& loop) { return code_size(loop.body) <= tuning::kLargestRepeatedBody; }

  // 0 if there is nothing to gain.
  std::int64_t batch_length(const Loop& loop, const std::vector<Stream>& streams, std::int64_t likely_trips) const {
    std::int64_t bytes = 0;
    for (const Stream& stream : streams) bytes += size_of(stream.memlet.type());
    if (bytes == 0 || bytes > tuning::kMostBytesLoadedAhead) return 0;
    const double wanted =
        std::max(tuning::kBytesInFlight / threads_ / static_cast<double>(bytes), is_short(loop) ? 2.0 : 1.0);
    if (wanted <= tuning::kCompilersBatch && !holds_loads_back(loop.body)) return 0;
    const std::int64_t most =
        std::min({tuning::kLongestBatch, tuning::kMostBytesLoadedAhead / bytes, likely_trips,
                  std::max<std::int64_t>(tuning::kLargestUnrolledBody / code_size(loop.body), 1)});
    return static_cast<std::int64_t>(std::min(std::bit_ceil(static_cast<std::uint64_t>(std::ceil(wanted))),
                                              std::bit_floor(static_cast<std::uint64_t>(most))));
  }

  NodePtr in_batches(const NodePtr& node, std::int64_t likely_trips) {
    const Loop& loop = *node->as<Loop>();
    const Origin& origin = node->origin;
    if (loop.is_map() || likely_trips < tuning::kShortestSweep || std::abs(loop.step) > INT32_MAX ||
        code_size(loop.body) > tuning::kLargestKernelInTwoWidths) {
      return nullptr;
    }
    // Such as the lanes of a wide access, which are unrolled as they are.
    if (most_trips(loop).value_or(INT64_MAX) <= tuning::kMostUnrolledOnDevice && subscripts_small_array(loop))
      return nullptr;
    std::vector<Stream> streams = streams_of(node, context_.analyses().solver(), [](const Expr&) { return true; });
    std::erase_if(streams, [](const Stream& stream) { return !stream.load_when; });
    const std::int64_t own = batch_length(loop, streams, likely_trips);
    const std::int64_t length = streams.empty() ? 0 : context_.choose(origin, "batch", own, {0, 1, 2, 4, 8, 16});
    if (length == 0) return nullptr;

    Loop batches =
        ordered(map_over(context_.fresh(stem_of(loop.index) + "_first"), loop.begin, loop.end, loop.step * length));
    const Loop load = ordered(map_over(context_.fresh("ahead"), Expr::integer(length)));
    const Loop use = ordered(map_over(context_.fresh("now"), Expr::integer(length)));
    Body loads;
    std::vector<Expr> stand_ins;
    for (Stream& stream : streams) {
      const ContainerPtr held =
          context_.transient(stem_of(stream.memlet.name()) + "_ahead", stream.memlet.type(), {load.end});
      batches.body.locals.push_back(held);
      append(loads, guarded(origin, stream.load_when,
                            body_of({assignment(origin, Expr::load(held, {index_of(load)}), stream.element)})));
      stand_ins.push_back(Expr::load(held, {index_of(use)}));
      stream.store_when = {};
    }
    // Tests would be much of a short body, so a copy of it takes the last iterations.
    const bool is_whole = length == 1 || trip_count(loop).as_int().value_or(1) % length == 0;
    const bool has_rest = !is_whole && is_short(loop);
    const auto each = [&](const Loop& position, const std::string& index, const Body& work) {
      const Expr exists = is_whole || has_rest ? Expr::boolean(true) : precedes(loop, Expr::variable(index), loop.end);
      const Expr value = index_of(batches) + index_of(position) * loop.step;
      return around(origin, position, with_index_at(origin, index, value, guarded(origin, exists, work)));
    };
    const std::string later = context_.fresh(stem_of(loop.index) + "_ahead");
    append(batches.body, each(load, later, substitute(loads, {{loop.index, Expr::variable(later)}})));
    append(batches.body, each(use, loop.index, through_stand_ins(loop.body, streams, stand_ins)));
    if (has_rest) {
      Loop rest = loop;
      rest.begin = index_of(batches);
      const Expr last = rest.begin + (length - 1) * loop.step;
      const Expr is_full = precedes(loop, last, loop.end);
      rest.end = Expr::make(loop.step > 0 ? Op::Min : Op::Max, {last, loop.end});
      batches.body =
          body_of({make_node(origin, Branch{is_full, batches.body,
                                            with_fresh_names(body_of({make_node(origin, rest)}), context_.names())})});
    }
    return make_node(origin, std::move(batches));
  }

  ScheduleContext& context_;
  double threads_;
};

}  // namespace

bool holds_loads_back(const Body& body) {
  const auto is_revisited = [](const StorageEffects& storage) {
    return !storage.writes.empty() && storage.is_read() && !storage.container->is_scalar();
  };
  const auto hides_branch = [](const Expr& part) {
    const bool is_slow =
        part.is(Op::Div) &&
        !(part.operand(1).is(Op::Constant) &&
          std::has_single_bit(static_cast<std::uint64_t>(std::clamp(part.operand(1).value().as_real(), 0.0, 1e9))));
    return is_slow || part.is(Op::Sqrt) || is_math_function(part.op());
  };
  const Effects effects = Effects::of_scope(body);
  return std::ranges::any_of(effects.storages(), is_revisited) || any_node(body, [&](const Node& node) {
           const auto* tasklet = node.as<Tasklet>();
           return tasklet != nullptr ? any_part(tasklet->value, hides_branch) : node.as<Branch>() != nullptr;
         });
}

Body with_loads_in_batches(ScheduleContext& context, const Band& grid) {
  const double threads = likely_points(context, grid.loops) * thread_count(block_shape_of(grid.body));
  Estimate estimate = context.estimate();
  for (const Loop& loop : grid.loops) estimate = estimate.inside(loop);
  return Batcher(context, std::min(threads, tuning::kThreadsInFlight)).rewrite(grid.body, estimate, false);
}

}  // namespace sdfuse::core::cuda
