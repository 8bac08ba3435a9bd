#include "passes/schedule/cpu/wave.h"

#include <algorithm>

#include "analysis/estimate/formula.h"
#include "graph/make.h"
#include "passes/loops/strips.h"
#include "passes/schedule/cpu/kernels.h"
#include "passes/schedule/cpu/ring.h"
#include "passes/storage/workspace.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

Expr with_first_subscript(const Expr& memlet, const Expr& subscript) {
  std::vector<Expr> subscripts = memlet.operands();
  subscripts[0] = subscript;
  return memlet.with_operands(std::move(subscripts));
}

class WaveBuilder {
 public:
  WaveBuilder(const WavePlan& plan, ScheduleContext& context)
      : plan_(plan), context_(context), origin_(plan.stages.front().map->origin) {}

  std::optional<Wave> build(const std::map<std::string, int>& users, const Place& place) && {
    const Expr wanted = chunk_count();
    const Expr is_large = at_least(array_bytes(Effects(body_of(plan_.apart))),
                                   Expr::integer(context_.options().cache_bytes / tuning::kSmallestShareOfCache));
    const Expr pays = both(at_least(wanted, Expr::integer(tuning::kLeastWaveChunks)), is_large);
    if (context_.hinted(pays) == 0) return std::nullopt;
    if (context_.is_size(pays)) find_rings(users, wanted, pays, place);

    count_ = define(wave_.prologue, "chunks", wanted);
    wave_.typical[count_.name()] =
        std::max(place.estimate.value(wanted).value_or(tuning::kEnoughChunks), tuning::kLeastWaveChunks);
    wave_.pays = both(at_least(count_, Expr::integer(tuning::kLeastWaveChunks)), is_large);
    wave_.chunks = chunks(place);
    wave_.seams = seams();
    for (const NodePtr& node : plan_.deferred) wave_.deferred.push_back(after_the_wave(node));
    return std::move(wave_);
  }

 private:
  using Shift = std::function<Expr(const Ring&, const Expr& block)>;

  // Two threads share an even count evenly.
  Expr chunk_count() const {
    const Expr short_pairs =
        minimum(floor_div(plan_.blocks(), 2 * plan_.shortest_chunk()), Expr::integer(tuning::kEnoughChunks / 2));
    const Expr long_pairs = floor_div(plan_.blocks(), 2 * tuning::kLongChunk * plan_.shortest_chunk());
    return minimum(maximum(long_pairs, short_pairs), Expr::integer(tuning::kMostWaveChunks / 2)) * 2;
  }

  void find_rings(const std::map<std::string, int>& users, const Expr& chunks, const Expr& pays, const Place& place) {
    std::map<std::string, int> stages;
    for (const WaveStage& stage : plan_.stages) {
      for (const StorageEffects& storage : context_.analyses().effects(stage.map).storages()) {
        const auto all = users.find(storage.storage);
        if (all == users.end() || ++stages[storage.storage] < all->second) continue;
        const auto ring = Ring::of(storage.container, plan_, place, context_.analyses());
        if (!ring) continue;
        Container compact = *storage.container;
        compact.shape[0] = select(pays, ring->rows(chunks), compact.shape[0]);
        rings_.emplace(storage.storage, *ring);
        wave_.resized[storage.storage] = make_container(std::move(compact));
      }
    }
  }

  Expr define(Body& body, const std::string& name, const Expr& value) {
    Expr scalar = Expr::load(body.locals.emplace_back(make_transient(context_.fresh(name), Type::I64)));
    body.nodes.push_back(assignment(origin_, scalar, value));
    return scalar;
  }

  Expr start_of(const Expr& chunk) const { return start_of_share(chunk, plan_.blocks(), count_); }

  /// The stage's iterations in one block, on the rings' storage.
  Body block_of(const WaveStage& stage, const Expr& block, const Shift& shift_of) {
    Body body;
    std::map<std::pair<std::string, std::int64_t>, Expr> shifts;
    const NodePtr map = rewrite_memlets(stage.map, [&](const Expr& memlet) {
      const auto found = rings_.find(memlet.name());
      if (found == rings_.end()) return memlet;
      const Ring& ring = found->second;
      const std::int64_t ahead = ring.blocks_ahead(memlet, stage);
      Expr& shift = shifts[{memlet.name(), ahead}];
      if (!shift) shift = define(body, "ring_shift", shift_of(ring, block + ahead));
      wave_.typical[shift.name()] = 0;
      return with_first_subscript(memlet, ring.moved(memlet, shift));
    });
    const Loop& loop = *map->as<Loop>();
    const Expr first = plan_.first_row() + block * plan_.height - stage.offset;
    const Body rows = plan_.height == 1
                          ? guarded(map->origin, in_range(loop, first), substitute(loop.body, {{loop.index, first}}))
                          : body_of({make_map(map->origin, loop.index, maximum(first, loop.begin),
                                              minimum(first + plan_.height, loop.end), loop.body)});
    append(body, with_fresh_names(rows, context_.names()));
    return body;
  }

  NodePtr chunks(const Place& place) {
    const Expr chunk = Expr::variable(context_.fresh("chunk"));
    const Expr front = Expr::variable(context_.fresh("front"));
    Body body;
    const Expr begin = define(body, "chunk_begin", start_of(chunk));
    const Expr end = define(body, "chunk_end", start_of(chunk + 1));
    const std::int64_t length = place.estimate.value(plan_.blocks()).value_or(0) / wave_.typical[count_.name()];
    wave_.typical[begin.name()] = length;
    wave_.typical[end.name()] = 2 * length;

    const Shift shift = [&](const Ring& ring, const Expr& block) {
      return ring.shift_in_chunk(block, chunk, begin, end);
    };
    Body step;
    for (const WaveStage& stage : plan_.stages) {
      const Expr block = front - stage.lag;
      const Expr is_due = stage.inset + stage.lag > 0 ? at_least(block, begin + stage.inset) : Expr::boolean(true);
      append(step, guarded(stage.map->origin, is_due, block_of(stage, block, shift)));
    }
    body.nodes.push_back(make_for(origin_, front.name(), begin, end, std::move(step)));
    return make_map(origin_, chunk.name(), Expr::integer(0), count_, std::move(body));
  }

  NodePtr seams() {
    const Expr seam = Expr::variable(context_.fresh("seam"));
    Body body;
    const Expr middle = define(body, "middle", start_of(seam));
    const Shift shift = [&](const Ring& ring, const Expr&) { return ring.shift_at_seam(seam, middle); };
    for (const WaveStage& stage : plan_.stages) {
      if (stage.inset + stage.lag == 0) continue;
      const Expr block = Expr::variable(context_.fresh("block"));
      body.nodes.push_back(make_for(stage.map->origin, block.name(), middle - stage.lag, middle + stage.inset,
                                    block_of(stage, block, shift)));
    }
    return body.nodes.size() > 1 ? make_map(origin_, seam.name(), Expr::integer(0), count_ + 1, std::move(body))
                                 : nullptr;
  }

  NodePtr after_the_wave(const NodePtr& node) const {
    return rewrite_memlets(node, [&](const Expr& memlet) {
      const auto found = rings_.find(memlet.name());
      if (found == rings_.end()) return memlet;
      const Expr moved = found->second.moved(memlet, found->second.shift_at_ends(memlet, count_));
      return with_first_subscript(memlet, select(wave_.pays, moved, memlet.operand(0)));
    });
  }

  const WavePlan& plan_;
  ScheduleContext& context_;
  Origin origin_;
  Wave wave_;
  Expr count_;
  std::map<std::string, Ring> rings_;
};

}  // namespace

Expr WavePlan::first_row() const {
  Expr first = stages.front().loop().begin + stages.front().offset;
  for (const WaveStage& stage : stages) first = minimum(first, stage.loop().begin + stage.offset);
  return first;
}

Expr WavePlan::blocks() const {
  Expr end = stages.front().loop().end + stages.front().offset;
  for (const WaveStage& stage : stages) end = maximum(end, stage.loop().end + stage.offset);
  return ceil_div(end - first_row(), height);
}

// Longer than a seam, so that seams cannot reach each other.
std::int64_t WavePlan::shortest_chunk() const {
  const std::int64_t seam =
      std::ranges::max(stages, {}, &WaveStage::inset).inset + std::ranges::max(stages, {}, &WaveStage::lag).lag;
  return tuning::kLeastSeamsPerChunk * std::max<std::int64_t>(seam, 1);
}

std::optional<Wave> make_wave(const WavePlan& plan, const std::map<std::string, int>& users, const Place& place,
                              ScheduleContext& context) {
  return WaveBuilder(plan, context).build(users, place);
}

}  // namespace sdfuse::core::cpu
