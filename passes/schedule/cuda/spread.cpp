#include "passes/schedule/cuda/spread.h"

#include <algorithm>
#include <utility>

#include "analysis/bounds/symbolic.h"
#include "analysis/estimate/cost.h"
#include "graph/extremes.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/strips.h"
#include "passes/normalize/normalize.h"
#include "passes/schedule/cuda/collisions.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/schedule/cuda/slices.h"
#include "passes/schedule/cuda/stage.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

/// Moves the maps inside a band into it, past the scalar statements and the conditions before them.
class MapHoister {
 public:
  MapHoister(ScheduleContext& context, Band& band) : context_(context), band_(band) {}

  bool hoist_all() {
    const std::size_t before = band_.loops.size();
    while (const std::optional<Body> inside = hoist(band_.body, {}, false)) band_.body = *inside;
    return band_.loops.size() > before;
  }

 private:
  // `before` holds all that is declared and evaluated on the way, which each new iteration will repeat.
  std::optional<Body> hoist(Body body, Body before, bool is_guarded) {
    if (body.nodes.empty()) return std::nullopt;
    const NodePtr last = body.nodes.back();
    body.nodes.pop_back();
    append(before, body);
    const auto* branch = last->as<Branch>();
    if (branch != nullptr && (branch->otherwise.nodes.empty() || branch->then.nodes.empty())) {
      const Expr condition = branch->then.nodes.empty() ? negation(branch->condition) : branch->condition;
      before.nodes.push_back(make_node(last->origin, Branch{condition, {}, {}}));
      const std::optional<Body> inside =
          hoist(branch->then.nodes.empty() ? branch->otherwise : branch->then, before, true);
      if (!inside) return std::nullopt;
      append(body, guarded(last->origin, condition, *inside));
      return body;
    }
    if (!is_worth_sharing(*last) || !can_repeat(before, last)) return std::nullopt;
    const Loop map = band_of(last).loops.front();
    std::optional<Body> inside = in_hull(last, map, is_guarded);
    if (!inside) inside = in_turns(last, map);
    if (inside) append(body, *inside);
    return inside ? std::optional(body) : std::nullopt;
  }

  static bool can_repeat(const Body& before, const NodePtr& map) {
    const Effects inner(map);
    return !any_node(before, is_loop) && Effects::of_scope(before).written().empty() &&
           !feeds(inner, Effects(before)) &&
           std::ranges::none_of(before.locals, [&](const ContainerPtr& local) { return inner.changes(*local); }) &&
           !inner.changes(map->as<Loop>()->begin) && !inner.changes(map->as<Loop>()->end);
  }

  bool is_known(const Expr& expr) const {
    bool known = !reads_device(expr);
    for_each_node(band_.nest(), [&](const Node& node) {
      known = known && (node.as<Loop>() == nullptr || !mentions(expr, node.as<Loop>()->index));
    });
    return known;
  }

  // Where a condition never holds, the bounds under it may be anything. Only sizes are safe to launch then.
  std::optional<Body> in_hull(const NodePtr& node, const Loop& map, bool is_guarded) {
    std::vector<const Loop*> outer;
    outer.reserve(band_.loops.size());
    for (const Loop& loop : band_.loops) outer.push_back(&loop);
    const auto bound_choice = [](BoundSearch& search, const Expr& part, bool upper) {
      const Expr a = part.is(Op::Select) ? search.bound(part.operand(1), upper) : Expr();
      const Expr b = a ? search.bound(part.operand(2), upper) : a;
      return b ? fold(upper ? Op::Max : Op::Min, {a, b}) : b;
    };
    BoundSearch search(outer, [&](const Expr& expr) { return is_known(expr); }, bound_choice);
    const Loop hull = map_over(map.index, search.bound(map.begin, false), search.bound(map.end, true), map.step);
    if (!hull.begin || !hull.end || (map.step != 1 && hull.begin != map.begin) || has_limit(trip_count(hull)) ||
        (is_guarded && !context_.is_size(trip_count(hull)))) {
      return std::nullopt;
    }
    Estimate estimate = context_.estimate();
    for (const Loop& loop : band_.loops) estimate = estimate.inside(loop);
    if (static_cast<double>(estimate.trips(hull)) > tuning::kLoosestHull * static_cast<double>(estimate.trips(map)))
      return {};
    const Expr index = index_of(map);
    const Expr inside = both(hull.begin == map.begin ? Expr::boolean(true) : at_least(index, map.begin),
                             hull.end == map.end ? Expr::boolean(true) : less(index, map.end));
    band_.loops.push_back(hull);
    return guarded(node->origin, inside, node->as<Loop>()->body);
  }

  // As many workers as the arrays have room for take the iterations in turn, which is right for any bounds.
  std::optional<Body> in_turns(const NodePtr& node, Loop map) {
    const Origin& origin = node->origin;
    const Expr room = likely_count(context_, *node->as<Loop>());
    if (!room ||
        context_.estimate().extent(room) > tuning::kLoosestHull * static_cast<double>(context_.estimate().trips(map)))
      return {};
    const Loop workers = map_over(context_.fresh(stem_of(map.index) + "_worker"), room);
    Body result;
    const auto named = [&](const std::string& suffix, const Expr& value) {
      if (value.size() == 1) return value;
      Expr scalar = Expr::load(result.locals.emplace_back(context_.transient(stem_of(map.index) + suffix, Type::I64)));
      result.nodes.push_back(assignment(origin, scalar, value));
      return scalar;
    };
    map.begin = named("_begin", map.begin);
    map.end = named("_end", map.end);
    Loop turns = map_over(context_.fresh("turn"), ceil_ratio(trip_count(map) - index_of(workers), room));
    const Expr index = map.begin + (index_of(workers) + index_of(turns) * room) * map.step;
    // In a subscript, the workers' index shows which accesses are contiguous.
    const Body& work = node->as<Loop>()->body;
    append(result, around(origin, ordered(turns),
                          any_node(work, is_worth_sharing) ? with_index_at(origin, map.index, index, work)
                                                           : substitute(work, {{map.index, index}})));
    band_.loops.push_back(workers);
    return result;
  }

  ScheduleContext& context_;
  Band& band_;
};

/// Cuts the body of a band into its inner maps and the runs of statements between them.
class Partition {
 public:
  explicit Partition(const Band& band)
      : effects_(Effects::with_locals(band.body, [](const Container&) { return false; })) {
    cut(band.body);
  }

  std::size_t size() const { return count_; }
  /// Those declared around the parts, except for what each can compute for itself.
  const std::vector<ContainerPtr>& locals() const { return locals_; }

  /// One part, in its branches.
  Body part(const Body& body, std::size_t number) const {
    Body result{.locals = body.locals};
    for (const NodePtr& node : body.nodes) {
      const auto owner = owners_.find(node.get());
      if (owner == owners_.end()) {
        result.nodes.push_back(map_bodies(node, [&](const Body& arm) { return part(arm, number); }));
      } else if (owner->second == number) {
        result.nodes.push_back(node);
      }
    }
    return result;
  }

 private:
  // It sets a scalar once, from what the nest does not change.
  bool is_repeatable(const Node& node, const Body& body) const {
    const auto* tasklet = node.as<Tasklet>();
    if (tasklet == nullptr || tasklet->resolve || !tasklet->target.operands().empty() ||
        std::ranges::find(body.locals, tasklet->target.name(), &Container::name) == body.locals.end()) {
      return false;
    }
    return effects_.find(tasklet->target.name())->writes.size() == 1 &&
           !any_part(tasklet->value, [&](const Expr& part) {
             return part.is(Op::Load) && !repeated_.contains(part.name()) &&
                    !effects_.find(*part.container())->writes.empty();
           });
  }

  void cut(const Body& body) {
    bool is_in_run = false;
    for (const NodePtr& node : body.nodes) {
      const auto* branch = node->as<Branch>();
      if (is_repeatable(*node, body)) {
        repeated_.insert(node->as<Tasklet>()->target.name());
      } else if (branch != nullptr && any_node(*node, is_worth_sharing) && !Effects(node).changes(branch->condition)) {
        cut(branch->then);
        cut(branch->otherwise);
        is_in_run = false;
      } else {
        const bool continues_run = std::exchange(is_in_run, !is_worth_sharing(*node)) && !is_worth_sharing(*node);
        owners_[node.get()] = continues_run ? count_ - 1 : count_++;
      }
    }
    std::ranges::copy_if(body.locals, std::back_inserter(locals_),
                         [&](const ContainerPtr& local) { return !repeated_.contains(local->name); });
  }

  Effects effects_;
  std::map<const Node*, std::size_t> owners_;
  std::set<std::string> repeated_;
  std::vector<ContainerPtr> locals_;
  std::size_t count_ = 0;
};

double idle_bytes_of(const ScheduleContext& context, const Band& band) {
  const double outer = fewest_likely_points(context, band.loops);
  const double threads = outer * (best_worker(context, band) == Worker::Team ? tuning::kDefaultThreads : 1);
  const CostModel costs(machine_of(Device::Cuda), context.estimate());
  return (std::max(tuning::kFullWidth / threads, 1.0) - 1) * (outer * costs.traffic(Effects::of_scope(band.body)));
}

// Partial results spread such a band in two launches, unless they are needed for its own updates.
bool is_one_reduction(ScheduleContext& context, const Band& band) {
  const auto& nodes = band.body.nodes;
  const auto is_long = [](const NodePtr& node) { return any_node(*node, is_worth_sharing); };
  if (std::ranges::count_if(nodes, is_long) != 1) return false;
  const NodePtr& inner = *std::ranges::find_if(nodes, is_long);
  return is_map(*inner) && !collisions_of(context, band_of(inner)).empty() && collisions_of(context, band).empty();
}

//   map b { for k { map i { ... } } }  ->  for k { map b { map i { ... } } }
std::optional<Body> with_host_stepping(ScheduleContext& context, Band band, double idle_bytes) {
  const NodePtr loop = band.body.nodes.front();
  const Loop* steps = band.body.locals.empty() && band.body.nodes.size() == 1 ? loop->as<Loop>() : nullptr;
  if (steps == nullptr || steps->is_map() || !context.is_size(steps->begin) || !context.is_size(steps->end) ||
      breaks_out(steps->body) || reads_device(point_count(band.loops)) ||
      idle_bytes <= static_cast<double>(context.estimate().trips(*steps)) * machine_of(Device::Cuda).launch_bytes) {
    return std::nullopt;
  }
  band.body = steps->body;
  context.note(band.origin, "this nest would leave the device idle, so the host steps through its ordered loop");
  return around(loop->origin, *steps, band.nest());
}

/// The band's iterations in rounds, as many at a time as transients of `bytes` for each can be afforded.
struct Rounds {
  std::vector<Loop> headers;
  std::vector<Expr> extents;
};

std::optional<Rounds> in_rounds(ScheduleContext& context, Band& band, Expr bytes) {
  Rounds rounds{.extents = std::vector<Expr>(band.loops.size())};
  const bool is_small = bytes.as_int().value_or(INT64_MAX) <= tuning::kSmallBytes;
  for (std::size_t d = band.loops.size(); d-- > 0;) {
    Loop& loop = band.loops[d];
    const Expr most = most_trips_in(loop, [&](const Expr& expr) { return context.is_size(expr) && !has_limit(expr); });
    Expr extent = most ? most : likely_count(context, *band.node(d)->as<Loop>());
    if (!extent) return std::nullopt;
    const bool is_negligible =
        is_small && context.is_size(trip_count(loop)) && bytes.as_int().value_or(INT64_MAX) <= GpuLimits::kSectorBytes;
    if ((d == 0 && !is_negligible) || !most) {
      const Expr room = is_small ? fold(Op::FloorDiv, {Expr::integer(tuning::kSpareDeviceBytes), bytes})
                                 : affordable_workers(context, bytes);
      extent = maximum(d == 0 ? minimum(extent, room) : extent, Expr::integer(1));
      rounds.headers.push_back(ordered(map_over(context.fresh("round"), ceil_ratio(trip_count(loop), extent))));
      narrow_to_strip(loop, index_of(rounds.headers.back()), extent);
    }
    rounds.extents[d] = extent;
    bytes = bytes * extent;
  }
  return rounds;
}

}  // namespace

std::optional<Body> spread_over_device(ScheduleContext& context, const Band& original) {
  if (!context.is_tuning() || any_node(original.body, is_tree) || !is_mostly_inner_maps(context, original)) return {};
  const double idle_bytes = idle_bytes_of(context, original);
  if (idle_bytes == 0 || is_one_reduction(context, original)) return std::nullopt;
  if (auto stepped = with_host_stepping(context, original, idle_bytes)) return stepped;
  Band band = original;
  band.body = with_distinct_nodes(band.body);
  const Partition partition(band);
  const double launches = static_cast<double>(partition.size()) - 1;
  if (!context.choose(band.origin, "spread", idle_bytes > launches * machine_of(Device::Cuda).launch_bytes)) return {};

  std::vector<Body> parts;
  std::map<std::string, int> users;
  for (std::size_t number = 0; number < partition.size(); ++number) {
    std::set<std::string> used;
    for_all_memlets(parts.emplace_back(partition.part(band.body, number)),
                    [&](const Expr& memlet, Use) { used.insert(memlet.name()); });
    for (const std::string& name : used) ++users[name];
  }
  Containers passed;
  Expr bytes = Expr::integer(0);
  for (const ContainerPtr& local : partition.locals()) {
    if (users[local->name] < 2) continue;
    passed[local->name] = local;
    bytes = bytes + element_count(*local) * size_of(local->type);
  }
  const std::optional<Rounds> rounds = passed.empty() ? Rounds() : in_rounds(context, band, bytes);
  if (!rounds) return std::nullopt;

  Body result;
  for (auto& [name, local] : passed) {
    std::vector<Expr> shape = rounds->extents;
    shape.insert(shape.end(), local->shape.begin(), local->shape.end());
    local = result.locals.emplace_back(context.transient(stem_of(name), local->type, std::move(shape), Space::Global));
  }
  bool has_changed = parts.size() > 1;
  for (const Body& part : parts) {
    Band nest = band;
    nest.body = rewrite_memlets(part, [&](const Expr& memlet) {
      if (!passed.contains(memlet.name())) return memlet;
      std::vector<Expr> subscripts(band.loops.size());
      std::ranges::transform(band.loops, subscripts.begin(), position_in);
      subscripts.insert(subscripts.end(), memlet.operands().begin(), memlet.operands().end());
      return Expr::load(passed.at(memlet.name()), std::move(subscripts));
    });
    const Containers results = Effects::of_scope(nest.body).written();
    nest.body = keep_observed(nest.body, [&](const Container& container) { return results.contains(container.name); });
    has_changed = MapHoister(context, nest).hoist_all() || has_changed;
    if (!results.empty()) append(result, with_fresh_names(nest.nest(), context.names()));
  }
  if (!has_changed) return std::nullopt;
  for (const Loop& header : rounds->headers) result = around(band.origin, header, std::move(result));
  context.note(band.origin, "this nest would leave the device idle, so its inner maps go on the grid too");
  return result;
}

}  // namespace sdfuse::core::cuda
