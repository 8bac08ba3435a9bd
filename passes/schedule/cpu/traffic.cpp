#include "passes/schedule/cpu/traffic.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "analysis/bounds/symbolic.h"
#include "analysis/estimate/estimate.h"
#include "analysis/estimate/formula.h"
#include "analysis/estimate/prices.h"
#include "analysis/estimate/strides.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "passes/place.h"
#include "passes/schedule/context.h"
#include "passes/schedule/cpu/kernels.h"
#include "passes/tuning.h"

namespace sdfuse::core::cpu {
namespace {

bool is_vector_loop(const Node& node) {
  const auto* loop = node.as<Loop>();
  return loop != nullptr && loop->mapping.level == Mapping::Level::Block && loop->step == 1 &&
         !any_node(loop->body, is_loop);
}

bool has_unit_stride(const Expr& offset, const std::string& index) {
  const auto line = slope_in(offset, index);
  return line && line->slope.as_int() == 1;
}

/// A vector loop, or a loop in rounds of one.
struct VectorRun {
  const Node* node = nullptr;
  const Loop* lanes = nullptr;  ///< The vector loop itself.
  std::int64_t trips = 0;       ///< Of all rounds.
  double work = 0;

  const Loop& loop() const { return *node->as<Loop>(); }
  bool is_in_rounds() const { return lanes != &loop(); }

  static std::optional<VectorRun> of(const Node& node, const Place& place) {
    const auto* loop = node.as<Loop>();
    if (loop == nullptr) return std::nullopt;
    if (is_vector_loop(node))
      return VectorRun{&node, loop, place.estimate.trips(*loop), place.estimate.total(node, own_cost)};
    if (loop->is_map() || loop->body.nodes.empty() || !is_vector_loop(*loop->body.nodes.back())) return std::nullopt;
    const Loop& lanes = *loop->body.nodes.back()->as<Loop>();
    if (loop->step == 1 || lanes.begin.as_int() != 0 || lanes.end.as_int() != loop->step) return std::nullopt;
    return VectorRun{&node, &lanes, place.estimate.trips(*loop) * loop->step, place.estimate.total(node, own_cost)};
  }
};

/// The elements that a sweep touches through one memlet.
struct Row {
  const VectorRun* sweep = nullptr;
  ContainerPtr array;
  Expr offset;  ///< In terms of the sweep's own index.
};

class TrafficPlanner {
 public:
  TrafficPlanner(const Node& kernel, const Options& options)
      : options_(options), effects_(make_node(kernel.origin, kernel.kind)) {}

  void visit(const Node& node, const Place& place) {
    std::vector<VectorRun> sweeps;
    visit(node, place, sweeps);
  }

  KernelTraffic finish(const Node& kernel) && {
    // A kernel may touch a small slice of a large array, or a small array many times.
    const Expr touched = total_of(kernel, [&](const Node& node) {
      const auto found = bytes_per_iteration_.find(&node);
      return found == bytes_per_iteration_.end() ? 0 : found->second;
    });
    const Expr cache = Expr::integer(options_.cache_bytes);
    plan_.applies = both(greater(array_bytes(effects_), cache), greater(leading_terms(touched), cache));
    if (evaluate(plan_.applies, options_.hints) == 0) plan_.loops.clear();
    return std::move(plan_);
  }

 private:
  // Adds to `sweeps` those that usually run, with no other loop around them.
  void visit(const Node& node, const Place& place, std::vector<VectorRun>& sweeps) {
    if (const auto sweep = VectorRun::of(node, place)) {
      if (!sweep->is_in_rounds()) stream_stores(*sweep);
      return sweeps.push_back(*sweep);
    }
    const auto* branch = node.as<Branch>();
    const auto outcome = branch != nullptr ? place.estimate.value(branch->condition) : std::nullopt;
    std::vector<VectorRun> own;
    for (const Body* body : bodies_of(node)) {
      if (outcome && (*outcome != 0) != (body == &branch->then)) continue;
      const Place inside = place.inside(node, *body);
      for (const NodePtr& child : body->nodes) visit(*child, inside, is_loop(node) ? own : sweeps);
      if (!own.empty() && node.as<Loop>() != nullptr) prefetch_next_iteration(node, own, inside);
    }
  }

  void stream_stores(const VectorRun& sweep) {
    const Body& body = sweep.loop().body;
    const Effects in_loop(body);
    for (const NodePtr& node : body.nodes) {
      const auto* store = node->as<Tasklet>();
      if (store == nullptr) continue;
      const Container& array = *store->target.container();
      const StorageEffects* in_kernel = effects_.find(array);
      const int size = size_of(array.type);
      const bool only_written = in_kernel != nullptr && !in_kernel->is_read() && !array.may_alias;
      if (!only_written || in_loop.find(array)->writes.size() > 1 || size < size_of(Type::F32)) continue;
      const Expr offset = element_offset(store->target);
      if (!has_unit_stride(offset, sweep.loop().index) || !is_known_beforehand(offset, in_loop)) continue;
      if (sweep.trips * size < tuning::kShortestStreamBytes) continue;
      LoopTraffic& traffic = plan_.loops[&sweep.loop()];
      if (traffic.streamed.size() == tuning::kMostStreams) break;
      traffic.streamed.push_back(store);
      traffic.part = std::max(traffic.part, tuning::kStreamedPartBytes / size);
      note_bytes(sweep);
    }
  }

  static bool is_known_beforehand(const Expr& offset, const Effects& effects) {
    return !any_part(offset, [&](const Expr& part) {
      return part.is(Op::Load) && (!part.container()->is_scalar() || effects.changes(part));
    });
  }

  // The distinct rows of large arrays, other than those that bypass the caches.
  std::vector<Row> rows_of(const VectorRun& sweep, const Place& place) const {
    std::vector<Row> rows;
    for_each_node(sweep.lanes->body, [&](const Node& node) {
      for_each_memlet(node, [&](const Expr& memlet, Use use) {
        const Container& array = *memlet.container();
        if (effects_.find(array) == nullptr || (writes(use) && is_streamed(sweep, node))) return;
        const std::int64_t bytes = place.estimate.value(element_count(array)).value_or(0) * size_of(array.type);
        if (bytes <= options_.cache_bytes / tuning::kSmallArraysInCache || !mentions(memlet, sweep.lanes->index))
          return;
        Row row{&sweep, memlet.container(), element_offset(memlet)};
        if (sweep.is_in_rounds()) row.offset = substitute(row.offset, {{sweep.lanes->index, Expr::integer(0)}});
        if (std::ranges::none_of(rows, [&](const Row& other) { return is_near(row, other); })) rows.push_back(row);
      });
    });
    return rows;
  }

  bool is_streamed(const VectorRun& sweep, const Node& node) const {
    const auto found = plan_.loops.find(&sweep.loop());
    return found != plan_.loops.end() && std::ranges::count(found->second.streamed, node.as<Tasklet>()) > 0;
  }

  static bool is_near(const Row& a, const Row& b) {
    return a.array->name == b.array->name &&
           std::abs(constant_difference(a.offset, b.offset).value_or(tuning::kLineElements)) < tuning::kLineElements;
  }

  void note_bytes(const VectorRun& sweep) {
    std::map<std::string, int> arrays;
    for_each_node(sweep.lanes->body, [&](const Node& node) {
      for_each_memlet(node, [&](const Expr& memlet, Use) {
        const bool is_shared = !memlet.operands().empty() && effects_.find(*memlet.container()) != nullptr;
        if (is_shared) arrays[memlet.name()] = size_of(memlet.type());
      });
    });
    std::int64_t bytes = 0;
    for (const auto& [name, size] : arrays) bytes += size;
    bytes_per_iteration_[sweep.lanes->body.nodes.front().get()] = bytes;
  }

  // The hardware follows a row once it has missed a few lines of it, and only while they are being read. So the
  // longest sweep of an iteration asks for the rows of a later one.
  void prefetch_next_iteration(const Node& parent, const std::vector<VectorRun>& sweeps, const Place& place) {
    const Loop& outer = *parent.as<Loop>();
    const VectorRun& carrier = *std::ranges::max_element(sweeps, {}, &VectorRun::work);
    const Expr position = Expr::variable(carrier.loop().index);
    const Effects in_parent(outer.body);

    std::vector<Row> rows;
    std::size_t alike = 0;
    for (const VectorRun& sweep : sweeps) {
      if (sweep.trips * tuning::kLikeLength < carrier.trips || sweep.trips > carrier.trips * tuning::kLikeLength)
        continue;
      ++alike;
      for (Row row : rows_of(sweep, place)) {
        const Expr shift = sweep.loop().begin - carrier.loop().begin;
        const bool is_close =
            std::abs(place.estimate.value(shift).value_or(tuning::kLineElements)) < tuning::kLineElements;
        row.offset = substitute(row.offset, {{sweep.loop().index, is_close ? position : position + shift}});
        const bool is_new = std::ranges::none_of(rows, [&](const Row& other) { return is_near(row, other); });
        if (is_new && is_known_beforehand(row.offset, in_parent)) rows.push_back(std::move(row));
      }
    }

    std::vector<Prefetch> prefetches;
    int widest = 1;
    for (const Row& row : rows) {
      const Expr ahead = has_unit_stride(row.offset, position.name())
                             ? later_row(row, rows, outer, carrier, alike > 1, place)
                             : next_strip(row, outer, carrier, place);
      if (!ahead || !is_known_beforehand(ahead, in_parent) || prefetches.size() == tuning::kMostPrefetches) continue;
      prefetches.push_back({row.array, ahead});
      widest = std::max(widest, size_of(row.array->type));
    }
    if (prefetches.empty()) return;
    LoopTraffic& traffic = plan_.loops[&carrier.loop()];
    traffic.prefetches = std::move(prefetches);
    traffic.part = carrier.is_in_rounds() ? 0
                                          : std::min(tuning::kPrefetchedPartBytes / widest,
                                                     most_span(carrier.loop()).value_or(tuning::kPrefetchedPartBytes));
    for (const VectorRun& sweep : sweeps) note_bytes(sweep);
  }

  /// For a contiguous row: the same position in the row of a later iteration, unless this one touches that too.
  Expr later_row(const Row& row, const std::vector<Row>& rows, const Loop& outer, const VectorRun& carrier,
                 bool has_pauses, const Place& place) const {
    const auto after = [&](std::int64_t iterations) {
      const Substitution later{{outer.index, Expr::variable(outer.index) + iterations * outer.step}};
      return substitute(row.offset, later) + (substitute(carrier.loop().begin, later) - carrier.loop().begin);
    };
    const std::int64_t size = size_of(row.array->type);
    const std::int64_t bytes = carrier.trips * size;
    const std::int64_t jump = place.estimate.value(after(1) - row.offset).value_or(0);
    const auto is_next = [&](const Row& other) { return is_near({row.sweep, row.array, after(1)}, other); };
    if (jump == 0 || bytes < tuning::kShortestRowBytes || std::ranges::any_of(rows, is_next)) return {};
    const bool continues = jump > 0 && jump <= carrier.trips + tuning::kLineElements;
    if (bytes * std::ssize(rows) > tuning::kMostBytesAhead || (continues && !has_pauses)) {
      // The hardware follows one long row by itself, unless stores that bypass the caches hold up its requests.
      const bool needs_help = plan_.loops.contains(&carrier.loop()) || !continues;
      return needs_help ? row.offset + tuning::kLookAheadBytes / size : Expr();
    }
    return after(std::clamp(tuning::kLookAheadBytes / bytes, std::int64_t{1}, tuning::kFarthestRow));
  }

  /// For lanes that each walk a short row, with the rows back to back: an equal share of the next strip's rows.
  static Expr next_strip(const Row& row, const Loop& outer, const VectorRun& carrier, const Place& place) {
    const auto lanes = most_span(carrier.loop());
    const auto across = slope_in(row.offset, carrier.loop().index);
    if (!lanes || *lanes > tuning::kLineElements || !across || std::abs(outer.step) != 1) return {};
    const std::int64_t length = place.estimate.value(across->slope).value_or(0);
    const bool is_dense =
        length >= place.estimate.trips(outer) && length <= place.estimate.trips(outer) + tuning::kLineElements;
    if (!has_unit_stride(row.offset, outer.index) || !is_dense) return {};
    if (*lanes * length * size_of(row.array->type) > tuning::kMostBytesAhead) return {};
    const Expr lowest = outer.step > 0 ? outer.begin : outer.end + 1;
    const Expr start = substitute(row.offset, {{outer.index, lowest}}) + across->slope * *lanes;
    return start + (Expr::variable(outer.index) - outer.begin) * (outer.step * *lanes);
  }

  const Options& options_;
  Effects effects_;
  KernelTraffic plan_;
  std::unordered_map<const Node*, std::int64_t> bytes_per_iteration_;  ///< By a sweep's first statement.
};

}  // namespace
}  // namespace sdfuse::core::cpu

namespace sdfuse::core {

KernelTraffic plan_traffic(const Node& kernel, const Estimate& estimate, const Options& options) {
  if (!options.optimize || options.disabled.contains(Rule::Schedule)) return {};
  cpu::TrafficPlanner planner(kernel, options);
  planner.visit(kernel, {estimate});
  return std::move(planner).finish(kernel);
}

}  // namespace sdfuse::core
