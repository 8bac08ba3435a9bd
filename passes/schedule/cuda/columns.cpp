#include "passes/schedule/cuda/columns.h"

#include <algorithm>
#include <utility>

#include "analysis/dependence.h"
#include "analysis/estimate/strides.h"
#include "analysis/liveness.h"
#include "analysis/updates.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/strips.h"
#include "passes/schedule/cuda/band.h"
#include "passes/schedule/cuda/kernel.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/schedule/cuda/streams.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

struct TileShape {
  std::int64_t columns;
  std::int64_t levels;
};

class SweepTiler {
 public:
  SweepTiler(ScheduleContext& context, const Band& band, TileShape shape, bool are_few)
      : context_(context), origin_(band.origin), column_(band.loops.back()), shape_(shape), are_few_(are_few) {}

  /// The likely levels of the longest sweep that may gain, or 0.
  std::int64_t longest_sweep(const Body& body) const {
    std::int64_t longest = 0;
    for_each_node(body, [&](const Node& node) {
      if (may_gain(node)) longest = std::max(longest, context_.estimate().trips(*node.as<Loop>()));
    });
    return longest;
  }

  /// Absent if no sweep gains.
  std::optional<Band> tile(Band band) {
    band.loops.back() = strips_ = strip_mine(column_, shape_.columns, context_.names(), "_tile");
    column_.mapping = {Mapping::Level::Block, 0, tuning::kSweepThreads};
    band.body = for_block(band.body);
    band.body.locals.insert(band.body.locals.end(), tiles_.begin(), tiles_.end());
    return tiles_.empty() ? std::nullopt : std::optional(std::move(band));
  }

 private:
  bool is_uniform(const Expr& expr) const { return !reads_device(expr) && !mentions(expr, column_.index); }

  bool is_uniform(const Node& node) const {
    if (const auto* branch = node.as<Branch>()) return is_uniform(branch->condition) && !breaks_out(node);
    const auto* loop = node.as<Loop>();
    return loop != nullptr && is_uniform(loop->begin) && is_uniform(loop->end) && !breaks_out(loop->body);
  }

  bool runs_along_levels(const Expr& element, const Loop& sweep) const {
    return std::abs(constant_stride(element, sweep).value_or(0)) == 1 && mentions(element, column_.index) &&
           std::abs(constant_stride(element, column_).value_or(INT32_MAX)) > tuning::kSameSector;
  }

  bool may_gain(const Node& node) const {
    const auto* sweep = node.as<Loop>();
    if (sweep == nullptr || !is_uniform(node) || std::abs(sweep->step) != 1) return false;
    const std::int64_t levels = context_.estimate().trips(*sweep);
    bool gains = are_few_ && levels >= shape_.levels;
    for_all_memlets(sweep->body, [&](const Expr& memlet, Use) {
      gains = gains || (levels >= tuning::kFewestTileLevels && runs_along_levels(memlet, *sweep));
    });
    return gains;
  }

  // Columns that lie side by side need a tile only to have more loads in flight.
  std::vector<Stream> streams_to_tile(const NodePtr& node) {
    if (!may_gain(*node)) return {};
    const Loop& sweep = *node->as<Loop>();
    std::vector<Stream> streams =
        streams_of(node, context_.analyses().solver(), [](const Expr& e) { return !reads_device(e); });
    std::erase_if(streams, [&](const Stream& stream) {
      if (runs_along_levels(stream.element, sweep)) return !stream.load_when && !stream.store_when;
      return !stream.load_when || (stream.is_written && !are_few_);
    });
    return streams;
  }

  // What the column declares here outlives the block maps, so it gets a last dimension for the columns of the tile.
  Body for_block(Body body) {
    Body result;
    for (const ContainerPtr& local : std::exchange(body.locals, {})) {
      std::vector<Expr> shape = local->shape;
      shape.push_back(Expr::integer(shape_.columns));
      const ContainerPtr wide = context_.transient(stem_of(local->name) + "_of", local->type, shape,
                                                   local->is_scalar() ? Space::Shared : Space::Global);
      result.locals.push_back(wide);
      body = rewrite_memlets(body, [&](const Expr& memlet) {
        if (memlet.name() != local->name) return memlet;
        std::vector<Expr> subscripts = memlet.operands();
        subscripts.push_back(position_in(column_));
        return Expr::load(wide, std::move(subscripts));
      });
    }
    Body run;
    for (const NodePtr& node : body.nodes) {
      const std::vector<Stream> streams = streams_to_tile(node);
      if (streams.empty() && !(is_uniform(*node) && holds_sweep(*node))) {
        run.nodes.push_back(node);
        continue;
      }
      append(result, for_each_column(std::exchange(run, {})));
      result.nodes.push_back(streams.empty() ? map_bodies(node, [&](const Body& inner) { return for_block(inner); })
                                             : tiled(node, streams));
    }
    append(result, for_each_column(run));
    return result;
  }

  bool holds_sweep(const Node& node) const {
    return any_node(node, [&](const Node& part) { return &part != &node && may_gain(part); });
  }

  Body then_barrier(const Loop& map, const Body& body) {
    if (body.nodes.empty()) return {};
    Body result = with_fresh_names(around(origin_, map, body), context_.names());
    result.nodes.push_back(make_node(origin_, Barrier{}));
    return result;
  }

  Body for_each_column(const Body& body) { return then_barrier(column_, body); }

  // The compiler would go to memory for these at each level. The loop has at least one iteration.
  Body with_elements_in_registers(const NodePtr& node) {
    const Effects effects(node);
    Body loop = body_of({node});
    Body result;
    Body stores;
    for (const StorageEffects& storage : effects.storages()) {
      const Expr element = only_element(storage, effects);
      const Body& body = node->as<Loop>()->body;
      if (!element || element.operands().empty() || storage.container->may_alias || storage.writes.empty() ||
          (storage.container->space != Space::Shared && !is_surely_written(body, element))) {
        continue;
      }
      const Expr held =
          Expr::load(result.locals.emplace_back(context_.transient(stem_of(element.name()) + "_held", element.type())));
      result.nodes.push_back(assignment(origin_, held, element));
      loop = rewrite_memlets(loop, [&](const Expr& memlet) { return memlet == element ? held : memlet; });
      stores.nodes.push_back(assignment(origin_, element, held));
    }
    append(result, loop);
    append(result, stores);
    return result;
  }

  // Sweeps follow each other, so they share their tiles. The extra level spreads a tile's columns over the banks.
  Expr tile_for(const Stream& stream, const Loop& levels, std::vector<ContainerPtr>& spare) {
    std::vector<Expr> shape = {Expr::integer(shape_.levels), Expr::integer(shape_.columns)};
    std::vector<Expr> subscripts = {position_in(levels), position_in(column_)};
    if (!mentions(stream.element, column_.index)) {
      shape.pop_back();
      subscripts.pop_back();
    } else if (runs_along_levels(stream.element, levels)) {
      shape = {shape[1], shape[0] + 1};
      std::swap(subscripts[0], subscripts[1]);
    }
    const auto fits = [&](const ContainerPtr& tile) {
      return tile->type == stream.memlet.type() && tile->shape == shape;
    };
    const auto found = std::ranges::find_if(spare, fits);
    if (found == spare.end()) {
      return Expr::load(tiles_.emplace_back(context_.transient("tile", stream.memlet.type(), shape, Space::Shared)),
                        subscripts);
    }
    Expr element = Expr::load(*found, subscripts);
    spare.erase(found);
    return element;
  }

  /// One thread's part of the moves between an array and its tile.
  struct Share {
    Loop turns;
    Substitution indices;
    Expr in_tile;
    Expr in_array;
    Expr in_whole_tile;  ///< What is left of that test if no column is missing, nor a level that depends on the turn.
  };

  Share share_of(const Expr& tile, const Loop& levels, const Loop& sweep, const Expr& thread) {
    const bool is_level_fastest = mentions(tile.operands().back(), levels.index);
    const std::int64_t fast = is_level_fastest ? shape_.levels : shape_.columns;
    const bool has_columns = tile.operands().size() > 1;
    const std::int64_t turns = has_columns ? shape_.columns * shape_.levels / tuning::kSweepThreads : 1;
    Share share{map_over(context_.fresh("turn"), Expr::integer(turns))};
    const Expr along = floor_mod(thread, fast);
    const Expr across = floor_div(thread, fast) + index_of(share.turns) * (tuning::kSweepThreads / fast);
    const Expr level = levels.begin + (is_level_fastest ? along : across) * levels.step;
    const Expr column = column_.begin + (is_level_fastest ? across : along);
    share.indices = {{levels.index, level}, {column_.index, column}};
    share.in_tile = has_columns ? Expr::boolean(true) : less(thread, Expr::integer(shape_.levels));
    share.in_array = both(precedes(sweep, level, sweep.end), has_columns ? less(column, strips_.end) : share.in_tile);
    share.in_whole_tile =
        is_level_fastest ? both(precedes(sweep, level, sweep.end), share.in_tile) : Expr::boolean(true);
    return share;
  }

  struct Moves {
    Body loads;
    Body stores;
  };

  // All loads are under way before the first value is needed.
  Moves moves_of(const std::vector<Stream>& streams, const std::vector<Expr>& tiles, const std::vector<Share>& shares,
                 Expr Share::* exists) {
    Moves moves;
    Body fills;
    for (std::size_t n = 0; n < streams.size(); ++n) {
      const Stream& stream = streams[n];
      const Share& share = shares[n];
      const auto each = [&](const Expr& when, const Expr& target, const Expr& value) {
        const Body move = guarded(origin_, when, body_of({assignment(origin_, target, value)}));
        return with_fresh_names(around(origin_, share.turns, substitute(move, share.indices)), context_.names());
      };
      if (stream.store_when)
        append(moves.stores, each(both(share.*exists, stream.store_when), stream.element, tiles[n]));
      if (!stream.load_when) continue;
      const Type type = stream.memlet.type();
      moves.loads.locals.push_back(
          context_.transient(stem_of(stream.memlet.name()) + "_ahead", type, {share.turns.end}));
      const Expr ahead = Expr::load(moves.loads.locals.back(), {index_of(share.turns)});
      const Expr value =
          select(both(share.*exists, stream.load_when), stream.element, converted(type, Expr::integer(0)));
      append(moves.loads, each(Expr::boolean(true), ahead, value));
      append(fills, each(share.in_tile, tiles[n], ahead));
    }
    append(moves.loads, fills);
    return moves;
  }

  NodePtr tiled(const NodePtr& node, std::vector<Stream> streams) {
    const Loop& sweep = *node->as<Loop>();
    const bool has_one_round = context_.estimate().trips(sweep) <= shape_.levels;
    const Expr start = has_one_round ? sweep.begin : sweep.begin - lead_to_alignment(sweep, sweep.body) * sweep.step;
    Loop rounds =
        ordered(map_over(context_.fresh(stem_of(sweep.index) + "_tile"), start, sweep.end, sweep.step * shape_.levels));
    Loop levels = sweep;
    levels.begin = index_of(rounds);
    levels.end = fold(sweep.step > 0 ? Op::Min : Op::Max, {levels.begin + rounds.step, sweep.end});
    Loop threads = map_over(context_.fresh("thread"), Expr::integer(tuning::kSweepThreads));
    threads.mapping = column_.mapping;

    std::erase_if(streams, [&](const Stream& stream) {
      return !mentions(stream.element, column_.index) &&
             (stream.is_written || mentions(stream.load_when, column_.index));
    });
    std::vector<Expr> stand_ins;
    std::vector<Share> shares;
    std::vector<ContainerPtr> spare = tiles_;
    Expr is_whole = at_most(column_.begin + shape_.columns, strips_.end);
    bool tests_levels = false;
    for (Stream& stream : streams) {
      shares.push_back(
          share_of(stand_ins.emplace_back(tile_for(stream, levels, spare)), levels, sweep, index_of(threads)));
      if (!runs_along_levels(stream.element, sweep)) stream.store_when = {};
      tests_levels = tests_levels || shares.back().in_whole_tile.is_true();
    }
    if (tests_levels) {
      is_whole = both(is_whole, precedes(sweep, levels.begin + (rounds.step - sweep.step), sweep.end));
      for (Share& share : shares) share.in_whole_tile = share.in_tile;
    }
    if (start != sweep.begin) {
      is_whole = both(is_whole, negation(precedes(sweep, levels.begin, sweep.begin)));
      for (Share& share : shares)
        share.in_array = both(share.in_array, negation(precedes(sweep, share.indices.at(levels.index), sweep.begin)));
      levels.begin = fold(sweep.step > 0 ? Op::Max : Op::Min, {levels.begin, sweep.begin});
    }
    const Moves whole = moves_of(streams, stand_ins, shares, &Share::in_whole_tile);
    const Moves clipped = moves_of(streams, stand_ins, shares, &Share::in_array);
    const auto by_all = [&](const Body& fast, const Body& slow) {
      return fast.nodes.empty() ? fast
                                : then_barrier(threads, body_of({make_node(origin_, Branch{is_whole, fast, slow})}));
    };
    levels.body = through_stand_ins(sweep.body, streams, stand_ins);
    append(rounds.body, by_all(whole.loads, clipped.loads));
    append(rounds.body, for_each_column(with_elements_in_registers(make_node(node->origin, levels))));
    append(rounds.body, by_all(whole.stores, clipped.stores));
    const Expr has_levels = start == sweep.begin ? Expr::boolean(true) : precedes(sweep, sweep.begin, sweep.end);
    return as_one_node(node->origin,
                       guarded(node->origin, has_levels, body_of({make_node(node->origin, std::move(rounds))})));
  }

  ScheduleContext& context_;
  Origin origin_;
  Loop column_;  ///< Within one tile.
  Loop strips_;
  TileShape shape_;
  bool are_few_;
  std::vector<ContainerPtr> tiles_;
};

}  // namespace

std::optional<Band> with_sweeps_in_tiles(ScheduleContext& context, const Band& columns) {
  const Loop& column = columns.loops.back();
  if (!any_node(columns.body, is_loop) || column.step != 1 ||
      context.estimate().trips(column) < tuning::kFewestTileColumns)
    return std::nullopt;
  const double count = likely_points(context, columns.loops);
  std::int64_t width = GpuLimits::kWarpSize;
  while (width > tuning::kFewestTileColumns &&
         (count < static_cast<double>(width * tuning::kFewestBlocks) || context.estimate().trips(column) < width)) {
    width /= 2;
  }
  const bool are_few = count < tuning::kFewColumns;
  TileShape shape{width, tuning::kSweepTile / width};
  const std::int64_t longest = SweepTiler(context, columns, shape, are_few).longest_sweep(columns.body);
  if (longest == 0 || !context.choose(columns.origin, "sweep_tiles", true)) return std::nullopt;
  // Short columns leave room for more of them.
  while (shape.levels >= 2 * std::max(longest, tuning::kShortestSweep)) {
    shape.levels /= 2;
    const auto wider = static_cast<double>(2 * shape.columns);
    if (count >= wider * tuning::kFewestBlocks && static_cast<double>(context.estimate().trips(column)) >= wider)
      shape.columns *= 2;
  }
  for (; shape.levels >= tuning::kShortestSweep && shape.columns * shape.levels >= tuning::kSweepThreads;
       shape.levels /= 2) {
    std::optional<Band> grid = SweepTiler(context, columns, shape, are_few).tile(columns);
    if (!grid) return grid;
    std::int64_t bytes = 0;
    for_each_local(grid->body, [&](const ContainerPtr& local) {
      if (local->space == Space::Shared)
        bytes += round_up(constant_bytes(*local).value_or(0), GpuLimits::kWidestAccess);
    });
    if (bytes > GpuLimits::kSharedWithoutOptIn) continue;
    context.note(columns.origin, "the sweeps of these columns go through tiles in shared memory");
    return grid;
  }
  return std::nullopt;
}

}  // namespace sdfuse::core::cuda
