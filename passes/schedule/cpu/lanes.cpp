#include "passes/schedule/cpu/lanes.h"

#include <algorithm>
#include <map>

#include "analysis/estimate/prices.h"
#include "analysis/values/uniformity.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/band.h"
#include "passes/loops/strips.h"
#include "passes/schedule/cpu/predicate.h"
#include "passes/schedule/cpu/slices.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core::cpu {
namespace {

// Operations in one loop over lanes. Longer loops spill registers and take the compiler's vectorizer long.
constexpr std::int64_t kLongestRun = 160;
constexpr std::int64_t kLongestLeaf = 2000;

constexpr std::int64_t kLeastLanes = 64;
constexpr std::int64_t kFewestAffordedLanes = 4;
constexpr std::int64_t kShortestVectorLoop = 8;
constexpr std::int64_t kLeastWorkApart = 6;  // Operations that pay for passing values between two loops in memory.

/// Decides between sinking a map and vectorizing its inner maps, by the work that either would vectorize.
class Vote {
 public:
  Vote(const NodePtr& map, const Place& place) : lanes_(*map->as<Loop>()), uniformity_(map) {
    count(lanes_.body, place.inside(*map, lanes_.body), 1);
  }

  bool favours_sinking() const { return for_sinking_ > for_inner_; }

 private:
  void count(const Body& body, const Place& place, double repeats) {
    for (const NodePtr& node : body.nodes) {
      const auto* loop = node->as<Loop>();
      const bool is_lockstep =
          !is_loop(*node) || uniformity_.has_uniform_control(*node) || uniformity_.differs_by_exits(*node);
      if (loop != nullptr && is_lockstep && loop->is_map() && !mentions_lanes(*node)) continue;  // Either way suits it.
      if (!is_lockstep || (loop != nullptr && is_better_vector_loop(node, place))) {
        // A loop that neither way vectorizes has no say, unless it is all there is.
        const double share = is_lockstep ? 1 : 0.25;
        for_inner_ += share * repeats * place.estimate.total(*node, own_cost);
      } else if (loop != nullptr) {
        count(loop->body, place.inside(*node, loop->body), repeats * static_cast<double>(place.estimate.trips(*loop)));
      } else {
        for_sinking_ += repeats * static_cast<double>(own_cost(*node));
        for (const Body* inner : bodies_of(*node)) count(*inner, place, repeats);
      }
    }
  }

  bool mentions_lanes(const Node& node) const {
    return any_node(node, [&](const Node& part) {
      bool found = false;
      for_each_memlet(part, [&](const Expr& memlet, Use) { found = found || mentions(memlet, lanes_.index); });
      return found;
    });
  }

  bool is_better_vector_loop(const NodePtr& node, const Place& place) const {
    if (!node->as<Loop>()->is_map()) return false;
    const Band band = Band::of(node);
    const double across_lanes = scatter_of(lanes_, band.body, place);
    return std::ranges::any_of(band.loops, [&](const Loop& loop) {
      return scatter_of(loop, band.body, place) < across_lanes && place.estimate.trips(loop) >= kShortestVectorLoop;
    });
  }

  const Loop& lanes_;
  Uniformity uniformity_;
  double for_sinking_ = 0;
  double for_inner_ = 0;
};

bool needs_scalar_code(const Node& node, const Uniformity& uniformity, FpMode mode) {
  const auto varies = [&](const Expr& expr) { return !uniformity.is_uniform(expr); };
  const auto* tasklet = node.as<Tasklet>();
  const bool scatters = tasklet != nullptr && std::ranges::any_of(tasklet->target.operands(), [&](const Expr& e) {
                          return any_part(e, [&](const Expr& part) { return part.is(Op::Load) && varies(part); });
                        });
  return scatters || has_scalar_operation(node, mode, varies);
}

// A gather costs as much in a vector loop as outside one.
bool gathers(const Node& node) {
  bool found = false;
  for_each_memlet(node,
                  [&](const Expr& memlet, Use) { found |= std::ranges::any_of(memlet.operands(), &Expr::has_load); });
  return found;
}

/// Whether a map without inner loops has statements that keep a fair amount of other work out of vector lanes.
bool is_held_back(const NodePtr& map, FpMode mode) {
  const Uniformity uniformity(map);
  bool has_scalar_code = false;
  std::int64_t vector_work = 0;
  for (const NodePtr& node : map->as<Loop>()->body.nodes) {
    if (any_node(*node, [&](const Node& part) { return needs_scalar_code(part, uniformity, mode); })) {
      has_scalar_code = true;
    } else if (!gathers(*node)) {
      vector_work += own_cost(*node);
    }
  }
  return has_scalar_code && vector_work >= kLeastWorkApart;
}

class Sinker {
 public:
  Sinker(const NodePtr& map, std::int64_t width, Expr array_width, ScheduleContext& context)
      : map_(*map->as<Loop>()),
        origin_(map->origin),
        width_(width),
        array_width_(std::move(array_width)),
        context_(context),
        uniformity_(map) {
    // Masks as wide as the data fill vectors alike.
    for_each_node(*map, [&](const Node& node) {
      for_each_memlet(node, [&](const Expr& memlet, Use) {
        if (memlet.type() == Type::F64) mask_type_ = Type::I64;
      });
    });
  }

  Body sink() {
    const Body body = sink(map_.body, Expr::boolean(true));
    return with_fresh_names(widened(body), context_.names());
  }

 private:
  enum class Kind : std::uint8_t {
    Vector,    ///< Goes in a loop over lanes.
    Scalar,    ///< Too, but would keep that loop from being vectorized.
    Uniform,   ///< A statement that runs once for all lanes.
    Lockstep,  ///< Control flow that stays outside the loops over lanes.
    Masked,    ///< A branch on which lanes differ, with too much inside for one loop.
    Exiting,   ///< A loop that lanes leave at different times.
  };
  struct Piece {
    Kind kind;
    Body body;
    std::int64_t size = 0;
  };

  bool resists_vectors(const Node& node) const { return needs_scalar_code(node, uniformity_, context_.options().fp); }

  bool is_uniform_statement(const Node& node) const {
    return node.as<Tasklet>() != nullptr && uniformity_.is_uniform_local(node.as<Tasklet>()->target.name());
  }

  // A short branch on a uniform condition may stay in a loop over lanes, which saves cutting that loop.
  Kind kind_of(const Node& node, bool keeps_uniform_branches) const {
    if (node.as<Tasklet>() != nullptr) {
      if (is_uniform_statement(node)) return Kind::Uniform;
      return resists_vectors(node) ? Kind::Scalar : Kind::Vector;
    }
    const bool is_uniform = uniformity_.has_uniform_control(node);
    if (uniformity_.differs_by_exits(node)) return Kind::Exiting;
    if (node.as<Branch>() == nullptr) return is_uniform ? Kind::Lockstep : Kind::Scalar;
    const bool is_plain = !any_node(node, [&](const Node& part) {
      const bool is_statement = part.as<Tasklet>() != nullptr || part.as<Branch>() != nullptr;
      return !is_statement || is_uniform_statement(part) || declares_array(part);
    });
    const bool fits = is_plain && code_size(node) <= kLongestRun;
    if (is_uniform && !(fits && keeps_uniform_branches)) return Kind::Lockstep;
    if (!fits) return Kind::Masked;
    return any_node(node, [&](const Node& part) { return resists_vectors(part); }) ? Kind::Scalar : Kind::Vector;
  }

  static bool declares_array(const Node& node) {
    return std::ranges::any_of(
        bodies_of(node), [](const Body* body) { return !std::ranges::all_of(body->locals, &Container::is_scalar); });
  }

  static bool is_run(const Piece& piece) { return piece.kind == Kind::Vector || piece.kind == Kind::Scalar; }

  static void add_to_run(std::vector<Piece>& pieces, Kind kind, const NodePtr& node) {
    const std::int64_t size = code_size(*node);
    if (pieces.empty() || pieces.back().kind != kind || pieces.back().size + size > kLongestRun) {
      pieces.push_back({kind});
    }
    pieces.back().body.nodes.push_back(node);
    pieces.back().size += size;
  }

  // It reads nothing that lanes write, so it can go ahead of a run that does not read its target.
  static void add_uniform(std::vector<Piece>& pieces, const NodePtr& node) {
    const Container& target = *node->as<Tasklet>()->target.container();
    const bool overtakes =
        !pieces.empty() && is_run(pieces.back()) && Effects(pieces.back().body).find(target) == nullptr;
    pieces.insert(pieces.end() - (overtakes ? 1 : 0), {Kind::Uniform, body_of({node})});
  }

  void add_masked(std::vector<Piece>& pieces, const Node& node, const Expr& active, Body& declarations) {
    const Branch& branch = *node.as<Branch>();
    std::vector<Piece> arms;
    Expr taken = branch.condition;
    for (const Body* arm : {&branch.then, &branch.otherwise}) {
      const Expr mask =
          Expr::load(declarations.locals.emplace_back(make_transient(context_.fresh("mask"), mask_type_)));
      crossing_.emplace(mask.name(), nullptr);
      const Expr is_set = converted(Type::Bool, mask);
      // Outside the run's own guard, since inactive lanes need their 0 too.
      if (arms.empty()) pieces.push_back({Kind::Lockstep});
      pieces.back().body.nodes.push_back(assignment(node.origin, mask, converted(mask_type_, both(active, taken))));
      arms.push_back({Kind::Masked, if_any(mask, sink(*arm, is_set))});
      taken = negation(is_set);
      if (branch.otherwise.nodes.empty()) break;
    }
    pieces.back().body = body_of({over_lanes(pieces.back().body, Mapping::Level::Block)});
    pieces.insert(pieces.end(), arms.begin(), arms.end());
  }

  // A lane that leaves the loop is masked off, and the last one ends it.
  Body until_all_exit(const Node& node, const Expr& active, Body& declarations) {
    const Expr mask =
        Expr::load(declarations.locals.emplace_back(make_transient(context_.fresh("running"), mask_type_)));
    crossing_.emplace(mask.name(), nullptr);
    uniformity_.add_varying(mask.name());
    Loop loop = *node.as<Loop>();
    loop.body = if_any(mask, sink(with_exits_masked(loop.body, mask), converted(Type::Bool, mask)),
                       body_of({make_node(node.origin, Break{})}));
    const Body start = body_of({assignment(node.origin, mask, converted(mask_type_, active))});
    return body_of({over_lanes(start, Mapping::Level::Block), make_node(node.origin, std::move(loop))});
  }

  static Body with_exits_masked(const Body& body, const Expr& mask) {
    Body result{.locals = body.locals};
    for (auto node = body.nodes.begin(); node != body.nodes.end(); ++node) {
      const Origin& origin = (*node)->origin;
      if (!breaks_out(**node)) {
        result.nodes.push_back(*node);
        continue;
      }
      result.nodes.push_back((*node)->as<Break>() != nullptr
                                 ? assignment(origin, mask, Expr::integer(0, mask.type()))
                                 : map_bodies(*node, [&](const Body& arm) { return with_exits_masked(arm, mask); }));
      const Body rest = with_exits_masked(body_of({node + 1, body.nodes.end()}), mask);
      append(result, guarded(origin, converted(Type::Bool, mask), rest));
      break;
    }
    return result;
  }

  // Saves work, and keeps uniform code from running where no lane would have reached it.
  Body if_any(const Expr& mask, Body body, Body otherwise = {}) {
    const Expr any = Expr::load(make_transient(context_.fresh("any_lane"), mask_type_));
    Body result{{any.container()},
                {assignment(origin_, any, Expr::integer(0, mask_type_)),
                 over_lanes(body_of({make_update(origin_, any, Op::BitOr, mask)}), Mapping::Level::None)}};
    result.nodes.push_back(
        make_node(origin_, Branch{converted(Type::Bool, any), std::move(body), std::move(otherwise)}));
    return result;
  }

  NodePtr over_lanes(Body body, Mapping::Level level) const {
    return make_map(origin_, map_.index, map_.begin, map_.end, std::move(body), level);
  }

  Body sink(const Body& body, const Expr& active) {
    const bool is_one_run = !any_node(body, is_loop) && code_size(body) <= kLongestRun;
    Body result;
    std::vector<Piece> pieces;
    for (const NodePtr& node : body.nodes) {
      const Kind kind = kind_of(*node, is_one_run);
      if (kind == Kind::Uniform) {
        add_uniform(pieces, node);
      } else if (kind == Kind::Lockstep) {
        pieces.push_back({kind, body_of({map_bodies(node, [&](const Body& inner) { return sink(inner, active); })})});
      } else if (kind == Kind::Masked) {
        add_masked(pieces, *node, active, result);
      } else if (kind == Kind::Exiting) {
        pieces.push_back({kind, until_all_exit(*node, active, result)});
      } else {
        add_to_run(pieces, kind, node);
      }
    }
    declare(body.locals, pieces, result);
    for (Piece& piece : pieces) {
      if (!is_run(piece)) {
        append(result, piece.body);
        continue;
      }
      const auto level = piece.kind == Kind::Vector ? Mapping::Level::Block : Mapping::Level::None;
      result.nodes.push_back(over_lanes(guarded(origin_, active, std::move(piece.body)), level));
    }
    return result;
  }

  // A scalar that one run alone uses stays in it. Whatever else differs between lanes is held for each.
  void declare(const std::vector<ContainerPtr>& locals, std::vector<Piece>& pieces, Body& outside) {
    if (locals.empty()) return;
    std::map<std::string, std::vector<Piece*>> users;
    for (Piece& piece : pieces) {
      const Effects effects(piece.body);
      for (const StorageEffects& storage : effects.storages()) users[storage.storage].push_back(&piece);
    }
    for (const ContainerPtr& local : locals) {
      const std::vector<Piece*>& used_by = users[local->name];
      if (uniformity_.is_uniform_local(local->name)) {
        outside.locals.push_back(local);
      } else if (used_by.size() == 1 && is_run(*used_by[0]) &&
                 (local->is_scalar() || used_by[0]->kind == Kind::Scalar)) {
        used_by[0]->body.locals.push_back(local);
      } else {
        outside.locals.push_back(local);
        crossing_.emplace(local->name, nullptr);
      }
    }
  }

  // Gives each crossing transient its dimension of lanes. Booleans become masks.
  Body widened(const Body& body) {
    Body result = body;
    for (ContainerPtr& local : result.locals) {
      const auto found = crossing_.find(local->name);
      if (found == crossing_.end()) continue;
      std::vector<Expr> shape = local->shape;
      shape.push_back(local->is_scalar() ? Expr::integer(width_) : array_width_);
      local = found->second = in_space(
          *make_transient(local->name, local->type == Type::Bool ? mask_type_ : local->type, shape), Space::Private);
    }
    for (NodePtr& node : result.nodes) {
      if (const auto* tasklet = node->as<Tasklet>()) {
        const Expr target = in_lane(map_operands(tasklet->target, [&](const Expr& e) { return widened(e); }));
        node = make_node(node->origin,
                         Tasklet{target, converted(target.type(), widened(tasklet->value)), tasklet->resolve});
      } else {
        node = map_bodies(map_exprs(node, [&](const Expr& expr, Use) { return widened(expr); }),
                          [&](const Body& inner) { return widened(inner); });
      }
    }
    return result;
  }

  Expr widened(const Expr& expr) const {
    if (!expr.has_load()) return expr;
    const Expr rebuilt = map_operands(expr, [&](const Expr& operand) { return widened(operand); });
    return expr.is(Op::Load) ? converted(expr.type(), in_lane(rebuilt)) : rebuilt;
  }

  Expr in_lane(const Expr& memlet) const {
    const auto found = crossing_.find(memlet.name());
    if (found == crossing_.end()) return memlet;
    std::vector<Expr> subscripts = memlet.operands();
    subscripts.push_back(Expr::variable(map_.index) - map_.begin);
    return Expr::load(found->second, std::move(subscripts));
  }

  const Loop& map_;
  const Origin& origin_;
  std::int64_t width_;
  Expr array_width_;  ///< At least the iterations, and at most `width_`.
  ScheduleContext& context_;
  Uniformity uniformity_;
  Type mask_type_ = Type::I32;
  std::map<std::string, ContainerPtr> crossing_;  ///< With its lanes, once widened.
};

// Each lane has a copy of the private arrays, whose sizes may be far from the likely ones.
Expr affordable_lanes(const Loop& map, std::int64_t width, const Program& program) {
  std::vector<ContainerPtr> locals;
  for_each_local(map.body, [&](const ContainerPtr& local) { locals.push_back(local); });
  const Expr bytes = maximum(bytes_of_arrays(locals), Expr::integer(1));
  const Expr groups = fold(Op::FloorDiv, {Expr::integer(kFreeSliceBytes / kFewestAffordedLanes), bytes});
  Expr lanes = minimum(maximum(groups, Expr::integer(1)) * kFewestAffordedLanes, Expr::integer(width));
  if (lanes.as_int()) return lanes;
  // Where the loop ends is, as a rule, how long it is.
  for (const Expr& end : flatten(Op::Min, map.end)) {
    if (is_in_symbols(end, program)) lanes = minimum(lanes, maximum(end, Expr::integer(1)));
  }
  return lanes;
}

std::int64_t private_bytes(const Body& body, const Place& place) {
  std::int64_t bytes = 0;
  for (const ContainerPtr& local : body.locals) {
    bytes += place.estimate.value(element_span(*local)).value_or(1) * size_of(local->type);
  }
  std::int64_t deepest = 0;
  for (const NodePtr& node : body.nodes) {
    for (const Body* inner : bodies_of(*node)) deepest = std::max(deepest, private_bytes(*inner, place));
  }
  return bytes + deepest;
}

}  // namespace

std::int64_t lane_count(const Band& band, const Place& outside, FpMode mode) {
  const std::size_t last = band.loops.size() - 1;
  const NodePtr map = band.node(last);
  const Place place = outside.inside(band.loops, last);
  const Loop& loop = *map->as<Loop>();
  bool has_array = false;
  for_each_local(loop.body, [&](const ContainerPtr& local) { has_array = has_array || !local->is_scalar(); });
  if (any_node(*map, [](const Node& node) { return node.as<MatMul>() != nullptr; })) return 0;
  const bool gains = any_node(loop.body, is_loop)
                         ? Vote(map, place).favours_sinking()
                         : has_array || code_size(loop.body) > kLongestLeaf || is_held_back(map, mode);
  if (!gains) return 0;
  // Lanes that are far apart in memory are as many streams, and a cache line must last until each is used up.
  std::int64_t accesses = 1;
  for_each_node(loop.body, [&](const Node& node) {
    for_each_memlet(node, [&](const Expr& memlet, Use) { accesses += mentions(memlet, loop.index) ? 1 : 0; });
  });
  if (scatter_of(loop, loop.body, place) > static_cast<double>(accesses)) return kStridedLanes;
  const std::int64_t fitting = CpuFigures::kCoreCacheBytes / std::max<std::int64_t>(private_bytes(loop.body, place), 1);
  const std::int64_t most = std::clamp(fitting, kLeastLanes, kMostLanes);
  // Equal strips. Unless other loops keep the threads busy, they must be able to share these evenly.
  const std::int64_t trips = place.estimate.trips(loop);
  const std::int64_t multiple =
      outside.shared != nullptr || (last > 0 && outside.estimate.trips(band.loops[0]) >= kLeastLanes) ? 1 : 8;
  const std::int64_t strips = ((trips + most - 1) / most + multiple - 1) / multiple * multiple;
  const std::int64_t width = ((trips + strips - 1) / strips + kStridedLanes - 1) / kStridedLanes * kStridedLanes;
  return std::max(width, kLeastLanes);
}

Body sunk(const NodePtr& map, std::int64_t width, ScheduleContext& context) {
  const Loop& whole = *map->as<Loop>();
  const Expr lanes = affordable_lanes(whole, width, context.program());
  if (lanes.as_int() == width) return Sinker(map, width, lanes, context).sink();
  const std::string group = context.fresh(stem_of(whole.index) + "_group");
  Loop part = whole;
  narrow_to_strip(part, Expr::variable(group), lanes, width);
  const Body body = Sinker(make_node(map->origin, part), lanes.as_int().value_or(width), lanes, context).sink();
  const Expr groups = ceil_ratio(trip_count(whole), lanes);
  return body_of({make_map(map->origin, group, Expr::integer(0), groups, body)});
}

}  // namespace sdfuse::core::cpu
