#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "analysis/bounds/symbolic.h"
#include "analysis/dataflow/dataflow.h"
#include "analysis/dependence.h"
#include "analysis/estimate/strides.h"
#include "graph/linear.h"
#include "graph/make.h"
#include "graph/print.h"
#include "passes/fusion/fusion.h"
#include "passes/fusion/nests.h"
#include "passes/loops/nest.h"
#include "passes/plan.h"
#include "passes/tuning.h"

// Overlapped tiling: each tile of the last stage first computes, into buffers of its own, all of the earlier stages
// that it reads. Neighbouring tiles compute their common halo twice and so need nothing from each other.
namespace sdfuse::core {
namespace {

/// How far a stage's region reaches beyond the tile, on one axis.
struct Halo {
  std::int64_t low = 0;
  std::int64_t high = 0;
};

struct TileStage {
  std::size_t position;
  Nest nest;
  std::vector<const Loop*> axes;  // Its loops, in the order of the last stage's.
  std::vector<Halo> halos;
  std::vector<const Site*> outputs;  // One write of each array that becomes a buffer.
};

/// The position in `loops` of the one whose index the subscript is, up to a constant.
std::optional<std::size_t> axis_of(const Expr& subscript, const std::vector<const Loop*>& loops) {
  for (std::size_t axis = 0; axis < loops.size(); ++axis) {
    if (constant_difference(subscript, Expr::variable(loops[axis]->index))) return axis;
  }
  return std::nullopt;
}

std::int64_t offset_of(const Expr& subscript) { return LinearForm::of(subscript).constant; }

class TileGroup {
 public:
  TileGroup(const Body& body, const Dataflow& dataflow, const Place& place, PassContext& context)
      : body_(body), dataflow_(dataflow), place_(place), context_(context) {}

  /// Grows a group backward from the node at `last`. False if no producer joins it.
  bool grow(std::size_t last, const Edits& earlier) {
    const std::optional<Nest> nest = stage_nest(last);
    if (!nest || context_.effects(nest->node()).storages().empty()) return false;
    stages_.push_back({last, *nest, nest->loops(), std::vector<Halo>(nest->loops().size()), {}});
    add_producers_of(last);
    while (!candidates_.empty()) {
      const std::size_t position = candidates_.extract(std::prev(candidates_.end())).value();
      if (earlier.replacements().contains(position)) continue;
      obstacle_ = Reason::DomainsDiffer;
      std::optional<TileStage> stage = as_stage(position);
      if (stage && add_if_it_pays(std::move(*stage))) {
        add_producers_of(position);
      } else if (stage_nest(position)) {
        left_out_.emplace_back(position, stage ? Reason::Unprofitable : obstacle_);
      }
    }
    return stages_.size() > 1;
  }

  const std::vector<TileStage>& stages() const { return stages_; }
  double gain() const { return gain_; }
  /// The producers that did not join, and why.
  const std::vector<std::pair<std::size_t, Reason>>& left_out() const { return left_out_; }

  NodePtr to_node() const {
    const TileStage& last = stages_.front();
    const std::vector<std::int64_t> shape = tile_shape();
    std::vector<Loop> tiles;
    std::vector<Expr> corners;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Interval range = interval_of(*last.axes[axis]);
      const std::string index =
          context_.names().fresh(stem_of(last.axes[axis]->index) + (shape[axis] > 1 ? "_tile" : ""));
      tiles.push_back({LoopKind::Map, index, Expr::integer(0), ceil_div(range.high - range.low, shape[axis])});
      corners.push_back(range.low + Expr::variable(index) * shape[axis]);
    }
    Body body;
    for (const TileStage& stage : std::views::reverse(stages_)) append(body, in_tile(stage, shape, corners));
    for (const TileStage& stage : stages_) {
      for (const Site* output : stage.outputs) body = with_buffer(body, stage, output->memlet, shape, corners);
    }
    std::vector<const Loop*> loops;
    loops.reserve(tiles.size());
    for (const Loop& tile : tiles) loops.push_back(&tile);
    return wrap_in_loops(last.nest.origin(), loops, std::move(body));
  }

 private:
  std::optional<Nest> stage_nest(std::size_t position) const {
    const NodePtr& node = body_.nodes[position];
    if (node->as<Loop>() == nullptr) return std::nullopt;
    Nest nest = nest_of_maps(node, context_);
    const auto is_fit = [](const Loop* loop) { return is_bound_like(loop->begin) && is_bound_like(loop->end); };
    const auto is_plain = [](const NodePtr& statement) {
      return !any_node(*statement, [](const Node& inner) {
        const auto* tasklet = inner.as<Tasklet>();
        return tasklet != nullptr ? tasklet->resolve.has_value() : inner.as<Branch>() == nullptr;
      });
    };
    if (nest.loops().empty() || nest.has_guards() || !std::ranges::all_of(nest.loops(), is_fit) ||
        !std::ranges::all_of(nest.loops().back()->body.nodes, is_plain)) {
      return std::nullopt;
    }
    return nest;
  }

  void add_producers_of(std::size_t position) {
    for (const StorageEffects& storage : context_.effects(body_.nodes[position]).storages()) {
      const std::size_t first_user = dataflow_.users_of(storage.storage)->front().position;
      if (dataflow_.is_declared_here(storage.storage) && first_user < position) candidates_.insert(first_user);
    }
  }

  const TileStage* stage_at(std::size_t position) const {
    const auto found = std::ranges::find(stages_, position, &TileStage::position);
    return found == stages_.end() ? nullptr : &*found;
  }

  // The stage will run as late as the last one, and beside it.
  bool keeps_its_input(std::size_t position, const StorageEffects& input) const {
    const Setting setting{context_.solver(), place_.facts, &Container::may_change};
    const Dataflow::Users& list = *dataflow_.users_of(input.storage);
    for (auto user = std::ranges::upper_bound(list, position, {}, &Dataflow::User::position);
         user != list.end() && user->position <= stages_.front().position; ++user) {
      if (must_keep_order(setting, input, *user->storage)) return false;
    }
    return true;
  }

  std::optional<TileStage> as_stage(std::size_t position) {
    const std::optional<Nest> nest = stage_nest(position);
    const std::size_t depth = stages_.front().axes.size();
    if (!nest || nest->loops().size() != depth || dataflow_.may_leave_between(position, stages_.front().position))
      return std::nullopt;
    TileStage stage{position,
                    *nest,
                    std::vector<const Loop*>(depth),
                    std::vector<Halo>(depth, {tuning::kWidestHalo + 1, -tuning::kWidestHalo - 1}),
                    {}};
    for (const StorageEffects& storage : context_.effects(nest->node()).storages()) {
      if (storage.writes.empty() ? keeps_its_input(position, storage) : add_output(stage, storage)) continue;
      obstacle_ = storage.writes.empty() ? Reason::InputOverwritten : Reason::StillLive;
      return std::nullopt;
    }
    const auto is_narrow = [](const Halo& halo) {
      return halo.low <= halo.high && halo.low >= -tuning::kWidestHalo && halo.high <= tuning::kWidestHalo;
    };
    return std::ranges::all_of(stage.halos, is_narrow) ? std::optional(std::move(stage)) : std::nullopt;
  }

  /// Widens the stage's region to all that the group reads of this array. False unless only the group reads it, and
  /// at constant offsets.
  bool add_output(TileStage& stage, const StorageEffects& output) const {
    const Expr& written = output.writes.front().memlet;
    const auto is_same = [&](const Site* site) { return site->memlet == written; };
    if (!dataflow_.is_declared_here(output.storage) || written.operands().size() != stage.axes.size() ||
        !std::ranges::all_of(output.sites(), is_same))
      return false;
    stage.outputs.push_back(&output.writes.front());
    return std::ranges::all_of(*dataflow_.users_of(output.storage), [&](const Dataflow::User& user) {
      if (user.position == stage.position) return true;
      const TileStage* reader = stage_at(user.position);
      return reader != nullptr && user.position > stage.position && user.storage->writes.empty() &&
             std::ranges::all_of(user.storage->reads,
                                 [&](const Site& read) { return add_read(stage, written, *reader, read.memlet); });
    });
  }

  static bool add_read(TileStage& stage, const Expr& written, const TileStage& reader, const Expr& read) {
    std::set<std::size_t> seen;
    for (std::size_t dim = 0; dim < read.operands().size(); ++dim) {
      const auto axis = axis_of(read.operand(dim), reader.axes);
      const auto own = axis_of(written.operand(dim), stage.nest.loops());
      if (!axis || !own || !seen.insert(*axis).second) return false;
      const Loop* loop = stage.nest.loops()[*own];
      if (stage.axes[*axis] != loop && (stage.axes[*axis] != nullptr || std::ranges::count(stage.axes, loop) > 0))
        return false;
      stage.axes[*axis] = loop;
      const std::int64_t offset = offset_of(read.operand(dim)) - offset_of(written.operand(dim));
      Halo& halo = stage.halos[*axis];
      halo = {std::min(halo.low, reader.halos[*axis].low + offset),
              std::max(halo.high, reader.halos[*axis].high + offset)};
    }
    return true;
  }

  /// Long along the axis of unit stride, and 1 along any other that has no halo.
  std::vector<std::int64_t> tile_shape() const {
    const Machine& machine = context_.costs().machine();
    const TileStage& producer = stages_.at(1);
    const std::size_t unit = axis_of(fastest_subscript(producer.outputs.front()->memlet), producer.axes).value_or(0);
    std::vector<std::int64_t> shape(producer.axes.size(), 1);
    std::int64_t next = machine.tile_rows;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      const auto has_halo = [&](const TileStage& stage) { return stage.halos[axis].low < stage.halos[axis].high; };
      if (axis != unit && std::ranges::any_of(stages_, has_halo))
        shape[axis] = std::exchange(next, tuning::kDepthOfOuterTiles);
    }
    shape[unit] = next == machine.tile_rows ? machine.tile_columns * tuning::kLongerRowTiles : machine.tile_columns;
    return shape;
  }

  static double region_size(const TileStage& stage, const std::vector<std::int64_t>& shape) {
    double points = 1;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      points *= static_cast<double>(shape[axis] + stage.halos[axis].high - stage.halos[axis].low);
    return points;
  }

  bool add_if_it_pays(TileStage added) {
    const CostModel& costs = context_.costs();
    const TileStage& stage = stages_.emplace_back(std::move(added));
    const std::vector<std::int64_t> shape = tile_shape();
    double buffer_bytes = 0;
    for (const TileStage& each : stages_) {
      for (const Site* output : each.outputs) buffer_bytes += region_size(each, shape) * size_of(output->memlet.type());
    }
    const double redundancy = region_size(stage, shape) / region_size(stages_.front(), shape);
    double gain = costs.machine().launch_bytes - (redundancy - 1) * costs.work(body_of({stage.nest.node()}));
    for (const Site* output : stage.outputs)
      gain += 2 * costs.footprint(*output) * (1 - costs.machine().cached_discount * redundancy);
    if (gain <= 0 || buffer_bytes > costs.machine().cache_bytes) {
      stages_.pop_back();
      return false;
    }
    gain_ += gain;
    return true;
  }

  static Body in_tile(const TileStage& stage, const std::vector<std::int64_t>& shape,
                      const std::vector<Expr>& corners) {
    Body body = stage.nest.without(stage.nest.loops());
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      const Loop& loop = *stage.axes[axis];
      const Interval range = interval_of(loop);
      const Expr low = corners[axis] + stage.halos[axis].low;
      if (shape[axis] > 1) {
        const Expr high = minimum(corners[axis] + (shape[axis] + stage.halos[axis].high), range.high);
        body = {.nodes = {make_node(stage.nest.origin(), Loop{LoopKind::Map, loop.index, maximum(low, range.low), high,
                                                              1, std::move(body)})}};
      } else {
        body = {.nodes = {make_node(stage.nest.origin(),
                                    Branch{in_range(loop, low), substitute(body, {{loop.index, low}}), {}})}};
      }
    }
    return body;
  }

  static Body with_buffer(const Body& body, const TileStage& stage, const Expr& written,
                          const std::vector<std::int64_t>& shape, const std::vector<Expr>& corners) {
    Container buffer{.name = written.name(), .type = written.type(), .location = written.container()->location};
    std::vector<Expr> first_element;
    for (const Expr& subscript : written.operands()) {
      const std::size_t axis = axis_of(subscript, stage.axes).value_or(0);
      buffer.shape.push_back(Expr::integer(shape[axis] + stage.halos[axis].high - stage.halos[axis].low));
      first_element.push_back(corners[axis] + (stage.halos[axis].low + offset_of(subscript)));
    }
    const ContainerPtr local = make_container(std::move(buffer));
    Body result = rewrite_memlets(body, [&](const Expr& memlet) {
      if (memlet.name() != local->name) return memlet;
      std::vector<Expr> subscripts = memlet.operands();
      for (std::size_t dim = 0; dim < subscripts.size(); ++dim) subscripts[dim] = subscripts[dim] - first_element[dim];
      return Expr::load(local, std::move(subscripts));
    });
    result.locals.push_back(local);
    return result;
  }

  const Body& body_;
  const Dataflow& dataflow_;
  const Place& place_;
  PassContext& context_;
  std::vector<TileStage> stages_;  // The last to run comes first.
  std::set<std::size_t> candidates_;
  double gain_ = 0;
  Reason obstacle_ = Reason::DomainsDiffer;  // For the latest candidate.
  std::vector<std::pair<std::size_t, Reason>> left_out_;
};

// Only for a transient that is read at several offsets: any other is a matter for fusion by domain.
Answer why_not_tiled(const Sequence& sequence, std::size_t last, const TileGroup& group) {
  const Dataflow& dataflow = sequence.dataflow();
  for (const auto& [position, reason] : group.left_out()) {
    for (const StorageEffects& output : dataflow.effects(position).storages()) {
      const StorageEffects* use = dataflow.effects(last).find(output.storage);
      if (output.writes.empty() || use == nullptr || !dataflow.is_declared_here(output.storage)) continue;
      const auto is_shifted = [&](const Site& read) { return are_apart(read.memlet, use->reads.front().memlet); };
      if (std::ranges::none_of(use->reads, is_shifted)) continue;
      return Remark{
          Rule::Tile,
          fmt::format("cannot compute {} per tile of {}", quote_name(output.storage), describe(*sequence[last])),
          {sequence[position]->origin, sequence[last]->origin},
          Refusal{reason, output.storage, {note_of(output.writes.front()), note_of(use->reads.front())}},
          sequence.place.repeats * sequence.context.costs().bytes(*output.container)};
    }
  }
  return {};
}

}  // namespace

Answer plan_tile(const Sequence& sequence, std::size_t last, const Edits& earlier) {
  TileGroup group(sequence.body, sequence.dataflow(), sequence.place, sequence.context);
  if (earlier.replacements().contains(last)) return {};
  if (!group.grow(last, earlier))
    return sequence.context.is_explaining() ? why_not_tiled(sequence, last, group) : Answer();
  Remark remark{.rule = Rule::Tile, .bytes = group.gain()};
  std::string arrays;
  for (const TileStage& stage : group.stages()) {
    remark.nodes.push_back(stage.nest.origin());
    for (const Site* output : stage.outputs) arrays += (arrays.empty() ? "" : ", ") + quote_name(output->memlet.name());
  }
  remark.message = fmt::format("computed {} per tile of {}", arrays, describe(*sequence[last]));
  return Plan{std::move(remark), [=](Edits& edits) {
                for (const TileStage& stage : group.stages()) {
                  edits.replace(stage.position, {});
                  for (const Site* output : stage.outputs) edits.remove(*output->memlet.container());
                }
                edits.replace(last, body_of({group.to_node()}));
              }};
}

Body tile_stencils(const Body& body, const Place& place, PassContext& context) {
  if (place.maps > 0 || std::ranges::all_of(body.locals, &Container::is_scalar)) return body;
  const Sequence sequence{body, place, context};
  Edits edits;
  for (std::size_t last = body.nodes.size(); last-- > 0 && context.allows(Rule::Tile);) {
    carry_out(plan_tile(sequence, last, edits), edits, context);
  }
  return edits.apply(body);
}

}  // namespace sdfuse::core
