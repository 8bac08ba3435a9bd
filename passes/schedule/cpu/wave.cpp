#include "passes/schedule/cpu/wave.h"

#include <algorithm>
#include <map>

#include "analysis/instance.h"
#include "graph/linear.h"
#include "passes/schedule/cpu/kernels.h"
#include "passes/schedule/cpu/loops.h"

namespace sdfuse::core::cpu {
namespace {

// A chunk is at least this many times as long as a seam, and rather the second, once there are enough chunks.
constexpr std::int64_t kLeastSeamsPerChunk = 8;
constexpr std::int64_t kSeamsPerChunk = 32;
constexpr std::int64_t kLeastChunks = 4;
constexpr std::int64_t kEnoughChunks = 16;
constexpr std::int64_t kMostChunks = 256;
constexpr std::int64_t kRowsAtEnds = 4;
constexpr std::int64_t kSmallestShareOfCache = 4;

Expr integer(std::int64_t value) { return Expr::integer(value); }

/// A transient whose blocks are needed only while the wave passes them. Those that no seam touches take turns in the
/// memory of the chunk's first few, which stays in cache.
struct Ring {
  ContainerPtr container;
  std::int64_t origin = 0;  ///< Its first subscript in row 0.
  std::int64_t inset = 0;   ///< The blocks at the start of a chunk that a seam touches.
  std::int64_t last_use = 0;
  std::int64_t first_use = 0;  ///< Both in steps after the front has reached a block.
  std::int64_t kept = 0;       ///< The blocks at either end of the whole wave that are needed after it.

  std::int64_t size() const { return last_use - first_use + 1; }
};

/// The first subscript of an access, less its row.
std::optional<std::int64_t> row_distance(const Expr& memlet, const Stage& stage) {
  return constant_difference(memlet.operand(0), Expr::variable(stage.loop().index) + stage.offset);
}

std::optional<Ring> ring_for(const ContainerPtr& container, const WavePlan& plan, Analyses& analyses) {
  std::optional<Ring> ring;
  for (const Stage& stage : plan.stages) {
    const StorageEffects* storage = analyses.effects(stage.map).find(*container);
    if (storage == nullptr) continue;
    for (const Site* site : storage->sites()) {
      const auto distance = container->is_scalar() ? std::nullopt : row_distance(site->memlet, stage);
      if (!distance) return std::nullopt;
      if (!ring) ring = Ring{container, *distance, stage.inset, stage.lag, stage.lag};
      const std::int64_t ahead = *distance - ring->origin;
      if (ahead != 0 && plan.height > 1) return std::nullopt;
      ring->inset = std::max(ring->inset, stage.inset + ahead);
      ring->last_use = std::max(ring->last_use, stage.lag - ahead);
      ring->first_use = std::min(ring->first_use, stage.lag - ahead);
    }
  }
  return ring;
}

/// `a % b` without the remainder, if the facts say how often it wraps.
Expr unwrapped(const Expr& expr, const Facts& facts, Solver& solver) {
  if (!expr.is(Op::Mod) || expr.has_load()) return expr;
  const Expr& a = expr.operand(0);
  const Expr& b = expr.operand(1);
  for (const Expr& rest : {a, a - b, a + b}) {
    if (solver.proves(facts, both(at_least(rest, integer(0)), less(rest, b)))) return rest;
  }
  return expr;
}

class WaveBuilder {
 public:
  WaveBuilder(const WavePlan& plan, Context& context)
      : plan_(plan), context_(context), origin_(plan.stages.front().map->origin) {
    Expr end;
    for (const Stage& stage : plan.stages) {
      const Expr from = stage.loop().begin + stage.offset;
      const Expr to = stage.loop().end + stage.offset;
      first_row_ = first_row_ ? minimum(first_row_, from) : from;
      end = end ? maximum(end, to) : to;
      inset_ = std::max(inset_, stage.inset);
      lag_ = std::max(lag_, stage.lag);
    }
    blocks_ = ceil_div(end - first_row_, plan.height);
  }

  std::optional<Wave> build(const std::map<std::string, int>& users, const Place& place) {
    const Expr wanted = chunk_count();
    const Expr is_large = at_least(array_bytes(Effects(body_of(plan_.apart))), integer(context_.options.cache_bytes / kSmallestShareOfCache));
    if (evaluate(both(at_least(wanted, integer(kLeastChunks)), is_large), context_.options.hints) == 0) {
      return std::nullopt;
    }
    find_rings(users, place);
    Wave wave;
    count_ = define(wave.prologue, "chunks", wanted);
    wave.pays = both(at_least(count_, integer(kLeastChunks)), is_large);
    wave.chunks = chunks(wave.typical, place.likely(wanted).value_or(kEnoughChunks), place);
    wave.seams = seams();
    return wave;
  }

 private:
  void find_rings(const std::map<std::string, int>& users, const Place& place) {
    std::map<std::string, int> stages;
    for (const Stage& stage : plan_.stages) {
      for (const StorageEffects& storage : context_.analyses.effects(stage.map).storages()) {
        const auto all = users.find(storage.storage);
        if (all == users.end() || ++stages[storage.storage] < all->second) continue;
        auto ring = ring_for(storage.container, plan_, context_.analyses);
        if (ring && keep_ends(*ring, place)) rings_[storage.storage] = *ring;
      }
    }
  }

  // False if the deferred ends of a stage may touch more than the first and last few blocks.
  bool keep_ends(Ring& ring, const Place& place) const {
    Solver& solver = context_.analyses.solver();
    const std::int64_t blocks = (kRowsAtEnds + plan_.height - 1) / plan_.height + 1;
    for (const NodePtr& end : plan_.ends) {
      const StorageEffects* storage = context_.analyses.effects(end).find(*ring.container);
      if (storage == nullptr) continue;
      ring.kept = blocks;
      for (const Site* site : storage->sites()) {
        const Instance instance = instance_of(*site, &Container::may_change);
        if (!instance.subscripts[0]) return false;
        Facts facts = place.facts;
        facts.insert(facts.end(), instance.facts.begin(), instance.facts.end());
        // Otherwise the wave does not run.
        facts.push_back(at_least(blocks_, integer(kLeastChunks * kLeastSeamsPerChunk)));
        const Expr row = transform(instance.subscripts[0], [&](const Expr& part) { return unwrapped(part, facts, solver); });
        const Expr block = floor_div(row - ring.origin - first_row_, plan_.height);
        if (!solver.proves(facts, either(less(block, integer(blocks)), at_least(block, blocks_ - blocks)))) return false;
      }
    }
    return true;
  }

  // Seams cannot reach each other, since a chunk is longer than one. Two threads share an even count evenly.
  Expr chunk_count() const {
    const std::int64_t seam = std::max<std::int64_t>(inset_ + lag_, 1);
    const Expr short_chunks = minimum(floor_div(blocks_, kLeastSeamsPerChunk * seam * 2), integer(kEnoughChunks / 2));
    return minimum(maximum(floor_div(blocks_, kSeamsPerChunk * seam * 2), short_chunks), integer(kMostChunks / 2)) * 2;
  }

  Expr define(Body& body, const std::string& name, const Expr& value) {
    Expr scalar = Expr::load(body.locals.emplace_back(make_transient(context_.names.fresh(name), Type::I64)));
    body.nodes.push_back(assignment(origin_, scalar, value));
    return scalar;
  }

  Expr start_of(const Expr& chunk) const { return fold(Op::FloorDiv, {chunk * blocks_, count_}); }

  /// The stage's iterations in one block. `map` is the stage's own, or has its transients folded.
  Body block_of(const Stage& stage, const NodePtr& map, const Expr& block) {
    const Loop& loop = *map->as<Loop>();
    const Expr first = first_row_ + block * plan_.height - stage.offset;
    const Body body = plan_.height == 1
                          ? guarded(map->origin, in_range(loop, first), substitute(loop.body, {{loop.index, first}}))
                          : body_of({make_map(map->origin, loop.index, maximum(first, loop.begin),
                                              minimum(first + plan_.height, loop.end), loop.body)});
    return with_fresh_names(body, context_.names);
  }

  /// How far before its own place a block of the ring lies, in the chunk from `begin` to `end`.
  Expr rows_folded(const Ring& ring, const Expr& block, const Expr& begin, const Expr& end) const {
    const Expr first_in_bounds = ceil_div(-first_row_ - ring.origin, plan_.height);
    const Expr passed = block - maximum(begin + ring.inset, maximum(first_in_bounds, integer(ring.kept)));
    const Expr last = ring.kept > 0 ? minimum(end - ring.last_use, blocks_ - ring.kept) : end - ring.last_use;
    const Expr is_passing = both(greater(passed, integer(0)), less(block, last));
    return select(is_passing, floor_div(passed, ring.size()) * (ring.size() * plan_.height), integer(0));
  }

  Body block_in_rings(const Stage& stage, const Expr& block, const Expr& begin, const Expr& end, Sizes& typical) {
    Body body;
    std::map<std::pair<std::string, std::int64_t>, Expr> folds;
    const NodePtr map = rewrite_memlets(stage.map, [&](const Expr& memlet) {
      const auto ring = rings_.find(memlet.name());
      if (ring == rings_.end()) return memlet;
      const std::int64_t ahead = row_distance(memlet, stage).value() - ring->second.origin;
      Expr& rows = folds[{memlet.name(), ahead}];
      if (!rows) rows = define(body, "folded", rows_folded(ring->second, block + ahead, begin, end));
      typical[rows.name()] = 0;
      std::vector<Expr> subscripts = memlet.operands();
      subscripts[0] = subscripts[0] - rows;
      return memlet.with_operands(std::move(subscripts));
    });
    append(body, block_of(stage, map, block));
    return body;
  }

  NodePtr chunks(Sizes& typical, std::int64_t likely_count, const Place& place) {
    const Expr chunk = Expr::variable(context_.names.fresh("chunk"));
    const Expr front = Expr::variable(context_.names.fresh("front"));
    Body body;
    const Expr begin = define(body, "chunk_begin", start_of(chunk));
    const Expr end = define(body, "chunk_end", start_of(chunk + 1));
    typical[count_.name()] = std::max(likely_count, kLeastChunks);
    const std::int64_t length = place.likely(blocks_).value_or(0) / typical[count_.name()];
    typical[begin.name()] = length;
    typical[end.name()] = 2 * length;

    Body step;
    for (const Stage& stage : plan_.stages) {
      const Expr block = front - stage.lag;
      const Expr is_due = stage.inset + stage.lag > 0 ? at_least(block, begin + stage.inset) : Expr::boolean(true);
      append(step, guarded(stage.map->origin, is_due, block_in_rings(stage, block, begin, end, typical)));
    }
    body.nodes.push_back(make_for(origin_, front.name(), begin, end, std::move(step)));
    return make_map(origin_, chunk.name(), integer(0), count_, std::move(body));
  }

  NodePtr seams() {
    if (inset_ + lag_ == 0) return nullptr;
    const Expr seam = Expr::variable(context_.names.fresh("seam"));
    Body body;
    const Expr middle = define(body, "middle", start_of(seam));
    for (const Stage& stage : plan_.stages) {
      if (stage.inset + stage.lag == 0) continue;
      const Expr block = Expr::variable(context_.names.fresh("block"));
      body.nodes.push_back(make_for(stage.map->origin, block.name(), middle - stage.lag, middle + stage.inset,
                                    block_of(stage, stage.map, block)));
    }
    return make_map(origin_, seam.name(), integer(0), count_ + 1, std::move(body));
  }

  const WavePlan& plan_;
  Context& context_;
  Origin origin_;
  Expr first_row_;
  Expr blocks_;
  Expr count_;
  std::int64_t inset_ = 0;
  std::int64_t lag_ = 0;
  std::map<std::string, Ring> rings_;
};

}  // namespace

std::optional<Wave> make_wave(const WavePlan& plan, const std::map<std::string, int>& users, const Place& place,
                              Context& context) {
  return WaveBuilder(plan, context).build(users, place);
}

}  // namespace sdfuse::core::cpu
