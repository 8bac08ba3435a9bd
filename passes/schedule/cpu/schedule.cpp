#include "passes/schedule/cpu/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <span>

#include "analysis/dataflow/dataflow.h"
#include "analysis/estimate/prices.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/context.h"
#include "passes/loops/band.h"
#include "passes/loops/marks.h"
#include "passes/loops/strips.h"
#include "passes/schedule/cpu/band.h"
#include "passes/schedule/cpu/chunks.h"
#include "passes/schedule/cpu/contraction.h"
#include "passes/schedule/cpu/kernels.h"
#include "passes/schedule/cpu/lanes.h"
#include "passes/schedule/cpu/normalize.h"
#include "passes/schedule/cpu/registers.h"
#include "passes/schedule/cpu/spaces.h"
#include "passes/schedule/cpu/time_tiles.h"
#include "passes/schedule/cpu/trees.h"
#include "passes/schedule/cpu/wave.h"
#include "passes/schedule/cpu/worker.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

/// For each transient of a body, how many of the body's nodes use it. A member of a pack counts as a node.
std::map<std::string, int> count_users(const Body& body) {
  const Dataflow dataflow(without_packs(body));
  std::map<std::string, int> users;
  for (const ContainerPtr& local : body.locals) {
    if (const Dataflow::Users* list = dataflow.users_of(local->name))
      users[local->name] = static_cast<int>(list->size());
  }
  return users;
}

/// Schedules the code outside kernels, and chooses each kernel's grid.
class HostScheduler {
 public:
  explicit HostScheduler(ScheduleContext& context) : context_(context) {}

  Body schedule_all(const Body& body, const Place& place) {
    const Body result = schedule(body, place);
    return replace_containers(result, resized_);
  }

 private:
  Body schedule(const Body& body, const Place& place) {
    Body result{.locals = body.locals};
    std::map<std::string, int> users;
    for (std::span rest(body.nodes); !rest.empty();) {
      const auto plan = context_.is_tuning() ? plan_wave(rest, place, context_) : std::nullopt;
      if (plan) {
        if (users.empty()) users = count_users(body);
        append(result, schedule_wave(*plan, rest.first(plan->length), users, place));
      } else {
        append(result, schedule(rest.front(), place));
      }
      rest = rest.subspan(plan ? plan->length : 1);
    }
    return result;
  }

  bool approve(const WavePlan& plan) {
    Remark proposal{Rule::Schedule, fmt::format("on large data, {} maps run as one wave", plan.stages.size())};
    for (const WaveStage& stage : plan.stages) proposal.nodes.push_back(stage.map->origin);
    const std::optional<Remark> refusal = veto_of(context_.options(), proposal);
    context_.add(refusal.value_or(proposal));
    return !refusal;
  }

  Body schedule_wave(const WavePlan& plan, std::span<const NodePtr> nodes, const std::map<std::string, int>& users,
                     const Place& place) {
    const auto wave = make_wave(plan, users, place, context_);
    const bool goes_ahead = wave && context_.choose(nodes.front()->origin, "wave", true) && approve(plan);
    Body apart;
    for (const NodePtr& node : goes_ahead ? std::span(plan.apart) : nodes) append(apart, schedule(node, place));
    if (!goes_ahead) return apart;

    const Place after = place.with(wave->typical);
    Body together;
    for (const NodePtr& map : {wave->chunks, wave->seams}) {
      if (map) append(together, as_written(map, after));
    }
    Body result = wave->prologue;
    result.nodes.push_back(make_node(nodes.front()->origin, Branch{wave->pays, together, apart}));
    for (const NodePtr& node : wave->deferred) append(result, schedule(node, after));
    resized_.insert(wave->resized.begin(), wave->resized.end());
    return result;
  }

  Body schedule(const NodePtr& node, const Place& place) {
    if (const auto* pack = node->as<Pack>()) return schedule_pack(*pack, node->origin, place);
    const auto* loop = node->as<Loop>();
    if (auto versions = loop != nullptr && !loop->is_map() ? in_versions(node, place) : std::nullopt)
      return *std::move(versions);
    if (loop == nullptr || !loop->is_map() || any_node(loop->body, is_library_call)) return descend(node, place);
    if (loop->mapping.level == Mapping::Level::Block || is_worth_threads(*node).is_false()) return serial(node, place);
    Body result = context_.is_tuning() ? schedule_nest(node, place) : as_written(node, place);
    if (place.shared == nullptr && place.facts.empty()) context_.analyses().forget_unused();
    return result;
  }

  // An ordered loop around maps may be better off as one kernel if they are small, or in tiles if they are large.
  std::optional<Body> in_versions(const NodePtr& node, const Place& place) {
    if (!context_.is_tuning() || is_in_version_ || !any_node(*node, is_map) || any_node(*node, is_library_call) ||
        code_size(*node) > tuning::kLargestSplitBody) {
      return std::nullopt;
    }
    const Body copy = with_fresh_names(body_of({node}), context_.names());
    const Expr needs_threads = is_any_map_worth_threads(copy);
    Branch versions;
    if (!needs_threads.is_false() && context_.is_size(needs_threads) && context_.hinted(needs_threads) == 0) {
      versions = {negation(needs_threads), schedule_worker(copy, place, context_)};
    } else if (const auto tiles = in_time_tiles(copy.nodes.front(), place, context_)) {
      versions = {tiles->pays, schedule_stages(tiles->body, place.with(tiles->typical))};
      context_.note(node->origin, "on large data, several steps run on each tile");
    } else {
      return std::nullopt;
    }
    is_in_version_ = true;
    versions.otherwise = descend(node, place);
    is_in_version_ = false;
    return body_of({make_node(node->origin, std::move(versions))});
  }

  Body schedule_stages(const Body& body, const Place& place) {
    Body result{.locals = body.locals};
    for (const NodePtr& node : body.nodes) {
      const auto inside = [&](const Body& inner) { return schedule_stages(inner, place.inside(*node, inner)); };
      append(result, is_map(*node) ? schedule(node, place) : body_of({map_bodies(node, inside)}));
    }
    return result;
  }

  Body descend(const NodePtr& node, const Place& place) {
    return body_of({map_bodies(node, [&](const Body& inner) { return schedule(inner, place.inside(*node, inner)); })});
  }

  Body serial(const NodePtr& node, const Place& place) { return schedule_worker(body_of({node}), place, context_); }

  // Members that became one kernel each share a parallel region, in which each is spread over all threads.
  Body schedule_pack(const Pack& pack, const Origin& origin, const Place& place) {
    Body result;
    Body members;
    for (const NodePtr& member : pack.members.nodes) {
      const Body scheduled = schedule(member, place);
      const bool is_one_node = scheduled.locals.empty() && scheduled.nodes.size() == 1;
      const bool can_share = is_one_node && scheduled.nodes[0]->as<Loop>() != nullptr && is_kernel(*scheduled.nodes[0]);
      append(can_share ? members : result, scheduled);
    }
    if (members.nodes.size() > 1 && any_node(members, is_parallel))
      members = body_of({make_node(origin, Pack{members})});
    append(result, members);
    return result;
  }

  Body as_written(const NodePtr& map, const Place& place) {
    Band band{map->origin, {*map->as<Loop>()}, map->as<Loop>()->body};
    if (!is_contended(map, place, context_)) return on_grid(band, 1, place);
    band.make_unit_step(0);
    return in_chunks_or_serial(band.node(), place);
  }

  /// The loop of a band with the most chunks, moved outermost.
  struct ChunkPlan {
    NodePtr map;
    std::int64_t count = 0;
  };

  ChunkPlan plan_chunks(Band band, std::size_t position, const Place& place) {
    band.move(position);
    band.make_unit_step(0);
    const NodePtr map = band.node();
    const auto reductions = find_reductions(map, place, context_);
    return {map, reductions && !reductions->empty() ? likely_chunks(map, *reductions, place, context_.budget()) : 0};
  }

  Body schedule_nest(const NodePtr& map, const Place& place) {
    if (const std::optional<Band> blocks = in_cache_blocks(map, place, context_)) return on_grid(*blocks, 1, place);
    const std::optional<Band> groups = in_register_blocks(map, place, context_);
    if (groups && place.estimate.points(groups->loops) >= tuning::kLeastWidth)
      return on_grid(*groups, groups->loops.size(), place);
    Band band = Band::of(map);
    order_by_stride(band, place);
    context_.choose_innermost(band);
    const bool is_tiled = tile_transposed(band, place, context_);
    const std::size_t last = band.loops.size() - 1;
    const std::int64_t lanes = is_tiled ? 0 : lane_count(band, place, context_);

    // Chunks of the outermost loop keep the best order, if their partial results are cheap.
    const ChunkPlan outermost = plan_chunks(band, 0, place);
    if (outermost.count >= tuning::kCheapChunks) return in_chunks_or_serial(outermost.map, place);

    Band owned = band;
    const auto [depth, width] = hoist_owners(owned, lanes, place);
    if (width >= tuning::kLeastWidth) return on_grid(owned, depth, place);

    ChunkPlan best = outermost;
    for (std::size_t position = 1; position < std::max<std::size_t>(last, 1); ++position) {
      if (ChunkPlan plan = plan_chunks(band, position, place); plan.count > best.count) best = std::move(plan);
    }
    if (best.count > width) return in_chunks_or_serial(best.map, place);
    if (auto inner = with_inner_grids(band, lanes, place)) return *std::move(inner);
    return depth > 0 ? on_grid(owned, depth, place) : in_chunks_or_serial(best.map, place);
  }

  // Moves outermost the loops whose iterations own what they update. The vector loop takes part in strips, and only
  // where the others are too few. Returns their number, and their likely iterations.
  std::pair<std::size_t, std::int64_t> hoist_owners(Band& band, std::int64_t lanes, const Place& place) {
    const bool ends_in_vector_loop = lanes > 0 || !any_node(band.body, is_loop);
    const std::size_t count = band.loops.size();
    std::size_t depth = 0;
    std::int64_t width = 1;
    for (std::size_t position = 0; position < count; ++position) {
      const bool is_vector_loop = ends_in_vector_loop && position + 1 == count;
      if (is_vector_loop && width >= tuning::kAmpleWidth) break;
      Band trial = band;
      trial.move(position);
      if (is_contended(trial.node(), place, context_)) continue;
      if (is_vector_loop) {
        band.make_unit_step(position);
        Loop strip = band.loops[position];
        band.loops[position] =
            strip_mine(strip,
                       lanes > 0 ? lanes
                                 : context_.choose(band.origin, "strip", strip_length(band, place),
                                                   {64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384}),
                       context_.names());
        band.loops.push_back(strip);
      }
      width = std::min(width, tuning::kAmpleWidth) *
              std::min(place.estimate.trips(band.loops[position]), tuning::kAmpleWidth);
      band.move(position, depth++);
    }
    return {depth, width};
  }

  static std::int64_t strip_length(const Band& band, const Place& place) {
    const auto share = static_cast<std::uint64_t>(place.estimate.trips(band.loops.back()) / tuning::kLeastWidth);
    return std::clamp(static_cast<std::int64_t>(std::bit_floor(share)), tuning::kShortestStrip, tuning::kLongestStrip);
  }

  // A few iterations around larger maps: those get the threads.
  std::optional<Body> with_inner_grids(Band band, std::int64_t lanes, const Place& place) {
    const Place within = place.inside(band.loops, band.loops.size());
    const bool has_wide_map = std::ranges::any_of(band.body.nodes, [&](const NodePtr& node) {
      const auto* loop = node->as<Loop>();
      return loop != nullptr && loop->is_map() &&
             within.estimate.trips(*loop) >= tuning::kAmpleWidth * tuning::kAmpleWidth;
    });
    if (!has_wide_map) return std::nullopt;
    const std::size_t last = band.loops.size() - 1;
    if (lanes > 0) {
      band.make_unit_step(last);
      Band strip{band.origin, {band.loops[last]}, band.body};
      band.loops[last] = strip_mine(strip.loops[0], lanes, context_.names());
      band.body = normalized(in_affordable_lanes(strip.node(), lanes, place.inside(band.loops, last + 1), context_),
                             context_.names());
    }
    band.body = schedule(band.body, place.inside(band.loops, last + 1));
    return band.nest();
  }

  Body on_grid(Band band, std::size_t depth, const Place& place) {
    const Effects shared(band.node());
    Place within = place.inside(band.loops, depth);
    within.shared = &shared;
    band.cut_at(depth);
    band.body = schedule_worker(band.body, within, context_);
    for (Loop& loop : band.loops) loop.mapping.level = Mapping::Level::Grid;
    return band.nest();
  }

  Body in_chunks_or_serial(const NodePtr& map, const Place& place) {
    const auto reductions = find_reductions(map, place, context_);
    if (!reductions) {
      context_.add({.rule = Rule::Schedule,
                    .message = "the map runs on one thread: its updates cannot be regrouped",
                    .nodes = {map->origin},
                    .refusal = Refusal{.reason = Reason::Dependence}});
      return serial(map, place);
    }
    const Chunked chunked = in_chunks(map, *reductions, place, context_);
    const Place after = place.with(chunked.typical);
    const Loop& chunks = *chunked.chunks->as<Loop>();
    Body body = on_grid({map->origin, {chunks}, chunks.body}, 1, after);
    append(body, schedule(chunked.combine, after));

    Body result = chunked.prologue;
    if (chunked.needs_several) {
      const Body alone = schedule_worker(with_fresh_names(body_of({map}), context_.names()), place, context_);
      body = body_of({make_node(map->origin, Branch{greater(chunked.count, Expr::integer(1)), body, alone})});
    }
    append(result, body);
    return result;
  }

  ScheduleContext& context_;
  std::map<std::string, ContainerPtr> resized_;
  bool is_in_version_ = false;
};

}  // namespace
}  // namespace sdfuse::core::cpu

namespace sdfuse::core {

Optimized schedule_cpu(const Program& program, const MemoryBudget& budget, const Options& options) {
  Program result = with_unique_names(program);
  ScheduleContext context(result, budget, options);
  const Body plain = cpu::lower_trees(cpu::normalized(cpu::without_spaces(result.body), context.names()), context);
  result.body = cpu::assign_spaces(cpu::HostScheduler(context).schedule_all(plain, {context.estimate()}), context);
  return context.result(with_plain_names(result));
}

}  // namespace sdfuse::core
