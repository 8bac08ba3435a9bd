#include "passes/schedule/cuda/team.h"

#include <algorithm>
#include <ranges>

#include "analysis/bounds/symbolic.h"
#include "analysis/updates.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/band.h"
#include "passes/loops/marks.h"
#include "passes/schedule/cuda/barriers.h"
#include "passes/schedule/cuda/collisions.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/schedule/cuda/rows.h"
#include "passes/schedule/cuda/stage.h"
#include "passes/tuning.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

using Names = std::set<std::string>;

/// Turns the maps of a body into block maps or ordered loops.
class Sharing {
 public:
  /// The scalars in `direct` collect their own reductions.
  Sharing(ScheduleContext& context, const Team& team, const Names& atomic, Names direct)
      : context_(context), team_(team), atomic_(atomic), direct_(std::move(direct)) {}

  Body share(const Body& body) {
    Body result{.locals = body.locals};
    for (const NodePtr& node : body.nodes) {
      if (const auto* pack = node->as<Pack>()) {
        append(result, share(pack->members));
      } else if (is_shared(*node)) {
        append(result, share(band_of(node)));
      } else if (any_node(*node, [&](const Node& part) { return is_shared(part); })) {
        result.nodes.push_back(map_bodies(in_order(node), [&](const Body& inner) { return share(inner); }));
      } else {
        append(result, serialized({.nodes = {node}}, atomic_));
      }
    }
    return result;
  }

  /// The scalars that block maps reduce into.
  const Names& reduced() const { return reduced_; }

 private:
  bool is_shared(const Node& node) const { return team_.as_written ? is_block_map(node) : is_worth_sharing(node); }

  static NodePtr in_order(const NodePtr& node) {
    const auto* loop = node->as<Loop>();
    if (loop == nullptr) return node;
    return make_node(node->origin, ordered(*loop));
  }

  // Leaves the first `count` loops to the whole team, one iteration after another.
  Body peel(const Band& band, std::size_t count) {
    const auto cut = band.loops.begin() + static_cast<std::ptrdiff_t>(count);
    const Band inner{band.origin, {cut, band.loops.end()}, band.body};
    Band outer{band.origin, {band.loops.begin(), cut}, inner.loops.empty() ? share(inner.body) : share(inner)};
    for (Loop& loop : outer.loops) loop.kind = LoopKind::For;
    return outer.nest();
  }

  Body share(Band band) {
    if (!team_.as_written && !any_node(band.body, is_tree)) {
      order_for_coalescing(context_, band);
      if (prefers_inner_maps(context_, band)) return peel(band, band.loops.size());
      const auto needs_owner = [](const Collision& c) { return !c.is_total() && !is_scattered(c); };
      if (band.loops.size() > 1 && std::ranges::any_of(collisions_of(context_, band), needs_owner)) {
        return peel(band, band.loops.size() - 1);
      }
    }
    const bool can_reduce = !team_.as_written || thread_count(team_.shape) % GpuLimits::kWarpSize == 0;
    const auto accumulators = can_reduce ? redirect_to_scalars(context_, band, direct_) : std::vector<Accumulator>();
    Names resolved = atomic_;
    for (const Collision& collision : collisions_of(context_, band)) {
      resolved.insert(collision.container->name);
      (can_reduce && collision.is_total() ? reduced_ : unreduced_).insert(collision.container->name);
    }
    for (const NodePtr& node : band.body.nodes) {
      if (is_tree(*node)) reduced_.insert(*resolved.insert(node->as<Tasklet>()->target.name()).first);
    }
    std::erase_if(reduced_, [&](const std::string& name) { return unreduced_.contains(name); });
    band.body = serialized(band.body, resolved);

    Body result = declare(band.origin, accumulators);
    append(result, team_.as_written ? as_written(band) : along_x(band));
    append(result, serialized(commit(band, accumulators), atomic_));
    return result;
  }

  Body as_written(Band band) const {
    for (Loop& loop : band.loops) loop.mapping.width = team_.shape.at(loop.mapping.axis);
    return band.nest();
  }

  Body along_x(Band band) {
    const int width = team_.shape[0];
    const Expr last = trip_count(band.loops.back());
    share_rows_of_tile(band);
    if (band.loops.size() > 1) band = padded(band);
    // Dividing by a length that the host does not know would cost more than the idle threads.
    const auto has_known_length = [&](const Loop& loop) { return context_.is_size(trip_count(loop)); };
    if (context_.hinted(last) >= tuning::kPassesOfLongRow * width ||
        !std::all_of(band.loops.begin() + 1, band.loops.end(), has_known_length)) {
      // The threads share long rows, and each goes down the other loops.
      const Band others{band.origin, {band.loops.begin(), band.loops.end() - 1}};
      for (const Loop& loop : std::views::reverse(others.loops)) {
        band.body = {.nodes = {in_order(around(band.origin, loop, band.body).nodes[0])}};
      }
      band.loops = {band.loops.back()};
    }
    Band flat = flattened(band, context_.names());
    flat.loops[0].mapping = {Mapping::Level::Block, 0, width};
    return flat.nest();
  }

  // So that each thread has one turn.
  void share_rows_of_tile(Band& band) {
    if (band.loops.size() != 2 || !context_.is_tuning()) return;
    const std::int64_t groups =
        team_.shape[0] / std::max<std::int64_t>(most_trips(band.loops[1]).value_or(INT32_MAX), 1);
    const std::int64_t rows = groups > 0 ? (most_trips(band.loops[0]).value_or(INT32_MAX) - 1) / groups + 1 : 1;
    if (rows > 1 && rows <= tuning::kMostRowsPerThread && can_share_rows(band, rows))
      band = with_rows_per_thread(context_, band, rows);
  }

  // Dividing by a constant is much cheaper, so a clipped tile is taken whole, under a guard.
  static Band padded(Band band) {
    Expr inside = Expr::boolean(true);
    for (Loop& loop : band.loops) {
      const auto most = most_trips(loop);
      if (!most || trip_count(loop).as_int() || reads_device(loop.end)) continue;
      inside = both(inside, less(index_of(loop), loop.end));
      loop.end = loop.begin + *most * loop.step;
    }
    if (!inside.is_true()) band.body = {.nodes = {make_node(band.origin, Branch{inside, band.body, {}})}};
    return band;
  }

  ScheduleContext& context_;
  const Team& team_;
  const Names& atomic_;
  Names direct_;
  Names reduced_;
  Names unreduced_;
};

/// Finds the transients that every thread can compute for itself, and leaves all other writes to one thread.
class Replication {
 public:
  Replication(const Body& body, const Names& reduced) {
    for_each_team_local(body, [&](const ContainerPtr& local) {
      if (is_small(*local) && local->space != Space::Shared) replicated_.insert(local->name);
    });
    for_each_node(body, [&](const Node& node) {
      if (!is_block_map(node)) return;
      for_all_memlets(node.as<Loop>()->body, [&](const Expr& memlet, Use use) {
        if (writes(use) && (use != Use::Update || !reduced.contains(memlet.name()))) replicated_.erase(memlet.name());
      });
    });
    for (std::size_t count = SIZE_MAX; count != replicated_.size();) {
      count = replicated_.size();
      evict(body);
    }
  }

  bool contains(const std::string& name) const { return replicated_.contains(name); }

  Body with_single_writers(ScheduleContext& context, const Body& body, int width) const {
    Body result{.locals = body.locals};
    for (auto node = body.nodes.begin(); node != body.nodes.end();) {
      const auto end = std::find_if_not(node, body.nodes.end(), [&](const NodePtr& n) { return needs_one_thread(n); });
      if (end != node) {
        append(result, for_first_thread(context, (*node)->origin, width, {.nodes = {node, end}}));
        node = end;
        continue;
      }
      const auto inside = [&](const Body& inner) { return with_single_writers(context, inner, width); };
      result.nodes.push_back(is_block_map(**node) ? *node : map_bodies(*node, inside));
      ++node;
    }
    return result;
  }

 private:
  bool needs_one_thread(const NodePtr& node) const {
    if (any_node(*node, is_block_map) || breaks_out(*node)) return false;
    bool writes_memory = false;
    for_all_memlets({.nodes = {node}},
                    [&](const Expr& memlet, Use use) { writes_memory |= writes(use) && !contains(memlet.name()); });
    return writes_memory;
  }

  void evict(const Body& body) {
    for (const NodePtr& node : body.nodes) {
      if (needs_one_thread(node)) {
        for (const auto& [name, container] : Effects(node).written()) replicated_.erase(name);
      } else if (!is_block_map(*node)) {
        for (const Body* inner : bodies_of(*node)) evict(*inner);
      }
    }
  }

  Names replicated_;
};

Body with_spaces(const Body& body, const Replication& replication, std::int64_t shared_left) {
  std::vector<ContainerPtr> locals;
  for_each_team_local(body, [&](const ContainerPtr& local) { locals.push_back(local); });
  const auto bytes = [](const ContainerPtr& local) {
    return round_up(constant_bytes(*local).value_or(1 << 30), GpuLimits::kWidestAccess);
  };
  std::ranges::stable_sort(locals, {}, bytes);
  Containers placed;
  for (const ContainerPtr& local : locals) {
    Space space = Space::Private;
    if (!replication.contains(local->name)) {
      shared_left -= bytes(local);
      space = shared_left >= 0 ? Space::Shared : Space::Global;
    }
    placed[local->name] = in_space(*local, space);
  }
  return replace_containers(body, placed);
}

}  // namespace

Body for_team(ScheduleContext& context, const Body& body, const Team& team, const std::set<std::string>& atomic) {
  Names direct;
  for_each_local(body, [&](const ContainerPtr& local) {
    if (local->is_scalar()) direct.insert(local->name);
  });
  while (true) {
    Sharing sharing(context, team, atomic, direct);
    const Body shared = sharing.share(body);
    const Replication replication(shared, sharing.reduced());
    // A scalar that ends up in shared memory cannot collect a reduction itself.
    const auto is_unfit = [&](const std::string& name) { return !replication.contains(name); };
    if (std::erase_if(direct, is_unfit) > 0) continue;
    const Body single = replication.with_single_writers(context, shared, team.shape[0]);
    return with_barriers(with_spaces(single, replication, team.shared_bytes), context.analyses().solver());
  }
}

Body for_first_thread(ScheduleContext& context, const Origin& origin, int width, Body body) {
  Loop single = map_over(context.fresh("thread"), Expr::integer(1));
  single.mapping = {Mapping::Level::Block, 0, width};
  return around(origin, single, std::move(body));
}

}  // namespace sdfuse::core::cuda
