#include <algorithm>

#include "analysis/dependence.h"
#include "analysis/liveness.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "graph/make.h"
#include "passes/schedule/cuda/host_loops.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

/// One step of a loop in time: a nest that computes transients from the fields, and one that puts them back.
class TimeStep {
 public:
  TimeStep(ScheduleContext& context, const Loop& time)
      : context_(context),
        time_(time),
        first_(Band::of(time.body.nodes.end()[-2])),
        second_(Band::of(time.body.nodes.back())) {}

  bool can_alternate() {
    if (first_.loops.size() != second_.loops.size() || !is_plain(first_) || !is_plain(second_)) return false;
    Substitution same_point;
    for (std::size_t d = 0; d < first_.loops.size(); ++d) {
      if (trip_count(first_.loops[d]) != trip_count(second_.loops[d])) return false;
      same_point[second_.loops[d].index] = second_.loops[d].begin + position_in(first_.loops[d]);
    }
    second_.body = substitute(second_.body, same_point);
    const Effects computing = Effects::of_scope(first_.body);
    const Effects storing = Effects::of_scope(second_.body);
    for (const auto& [name, transient] : computing.written()) {
      const Expr element = sole_memlet(computing, *transient);
      if (!is_local(*transient) || !element || !is_surely_written(first_.body, element) ||
          computing.find(name)->is_read() || storing.changes(*transient) ||
          sole_memlet(storing, *transient) != element || !is_own_element(element)) {
        return false;
      }
      passed_.push_back(element);
    }
    for (const auto& [name, field] : storing.written()) fields_.push_back(sole_memlet(storing, *field));
    const auto is_like_first = [&](const Expr& field) {
      return field && !field.container()->may_alias && !is_local(*field.container()) &&
             is_surely_written(second_.body, field) && field.operands() == fields_[0].operands() &&
             field.container()->shape == fields_[0].container()->shape;
    };
    const Body setup = this->setup();
    return !fields_.empty() && std::ranges::all_of(fields_, is_like_first) && bytes_of(fields_) <= bytes_of(passed_) &&
           covers_all_but_margins() && Effects::of_scope(setup).written().empty() && !feeds(storing, Effects(setup)) &&
           !feeds(computing, Effects(setup)) && std::ranges::all_of(setup.nodes, [&](const NodePtr& node) {
             const auto* tasklet = node->as<Tasklet>();
             return tasklet != nullptr && tasklet->target.operands().empty() && !mentions(tasklet->value, time_.index);
           });
  }

  /// The body of a loop that takes two steps at a time.
  Body alternating(const Origin& origin) {
    Body result = setup();
    std::erase_if(result.locals,
                  [&](const ContainerPtr& local) { return std::ranges::count(passed_, local->name, &Expr::name) > 0; });
    Containers own;
    Containers other;
    Body copy_there;
    Body copy_back;
    for (const Expr& field : fields_) {
      own[field.name()] = field.container();
      const ContainerPtr twin =
          context_.transient(stem_of(field.name()) + "_next", field.type(), field.container()->shape);
      other[field.name()] = result.locals.emplace_back(twin);
      copy_there.nodes.push_back(assignment(origin, Expr::load(twin, field.operands()), field));
      copy_back.nodes.push_back(assignment(origin, field, Expr::load(twin, field.operands())));
    }
    Band there = first_;
    Expr inside = Expr::boolean(true);
    for (std::size_t d = 0; d < there.loops.size(); ++d) {
      Loop& loop = there.loops[d];
      inside = both(inside, in_range(loop, index_of(loop)));
      loop.begin = index_of(loop) - fields_[0].operand(d);
      loop.end = loop.begin + fields_[0].container()->shape[d];
    }
    there.body = body_of({make_node(origin, Branch{inside, step(own, other), copy_there})});
    const Expr next = index_of(time_) + time_.step;
    Band back = first_;
    back.body = body_of({make_node(origin, Branch{precedes(time_, next, time_.end),
                                                  substitute(step(other, own), {{time_.index, next}}), copy_back})});
    append(result, there.nest());
    append(result, with_fresh_names(back.nest(), context_.names()));
    return result;
  }

 private:
  Body setup() const { return {time_.body.locals, {time_.body.nodes.begin(), time_.body.nodes.end() - 2}}; }

  bool is_local(const Container& container) const {
    return std::ranges::count(time_.body.locals, container.name, &Container::name) > 0;
  }

  static int bytes_of(const std::vector<Expr>& elements) {
    int bytes = 0;
    for (const Expr& element : elements) bytes += size_of(element.type());
    return bytes;
  }

  bool is_plain(const Band& band) const {
    const auto is_special = [](const Node& node) { return is_loop(node) || is_update(node) || is_library_call(node); };
    return !any_node(band.body, is_special) && std::ranges::all_of(band.loops, [&](const Loop& loop) {
      return loop.step == 1 && loop.mapping == Mapping{} && context_.is_size(loop.begin) && context_.is_size(loop.end);
    });
  }

  static Expr sole_memlet(const Effects& effects, const Container& container) {
    const StorageEffects* storage = effects.find(container);
    if (storage == nullptr) return {};
    const Expr& memlet = storage->sites().front()->memlet;
    return std::ranges::all_of(storage->sites(), [&](const Site* site) { return site->memlet == memlet; }) ? memlet
                                                                                                           : Expr();
  }

  bool is_own_element(const Expr& element) const {
    return std::ranges::equal(element.operands(), first_.loops, [](const Expr& subscript, const Loop& loop) {
      return constant_difference(subscript, index_of(loop)).has_value();
    });
  }

  // The second buffer needs the boundary too, which is copied.
  bool covers_all_but_margins() const {
    if (!is_own_element(fields_[0]) || !fields_[0].container()->strides.empty()) return false;
    return std::ranges::equal(fields_[0].container()->shape, first_.loops, [](const Expr& extent, const Loop& loop) {
      return constant_difference(extent, trip_count(loop)).value_or(INT64_MAX) <= tuning::kWidestBoundary;
    });
  }

  Body step(const Containers& from, const Containers& to) {
    const Origin& origin = first_.origin;
    Body body;
    Body storing = second_.body;
    Body computing = replace_containers(first_.body, from);
    const auto scalar_for = [&](const Expr& element) {
      return Expr::load(
          body.locals.emplace_back(context_.transient(stem_of(element.name()) + "_here", element.type())));
    };
    const auto replace = [](Body& user, const Expr& element, const Expr& scalar) {
      user = rewrite_memlets(user, [&](const Expr& memlet) { return memlet == element ? scalar : memlet; });
    };
    for (const Expr& element : passed_) {
      const Expr scalar = scalar_for(element);
      replace(computing, element, scalar);
      replace(storing, element, scalar);
    }
    Body stores;
    for (const Expr& field : fields_) {
      const Expr scalar = scalar_for(field);
      replace(storing, field, scalar);
      if (Effects::of_scope(second_.body).find(field.name())->is_read())
        computing.nodes.push_back(assignment(origin, scalar, Expr::load(from.at(field.name()), field.operands())));
      stores.nodes.push_back(assignment(origin, Expr::load(to.at(field.name()), field.operands()), scalar));
    }
    for (const Body* part : {&computing, &storing, &stores}) append(body, *part);
    return body;
  }

  ScheduleContext& context_;
  const Loop& time_;
  Band first_;
  Band second_;  ///< Its body is in the indices of the first.
  std::vector<Expr> passed_;
  std::vector<Expr> fields_;
};

}  // namespace

std::optional<Body> with_swapped_buffers(ScheduleContext& context, const NodePtr& loop) {
  Loop time = *loop->as<Loop>();
  const auto& nodes = time.body.nodes;
  if (nodes.size() < 2 || !is_map(*nodes.back()) || !is_map(*nodes.end()[-2]) || std::abs(time.step) != 1 ||
      has_array_load(time.end) || Effects(loop).changes(time.end) || context.estimate().trips(time) < 2) {
    return std::nullopt;
  }
  TimeStep step(context, *loop->as<Loop>());
  if (!step.can_alternate() || !context.choose(loop->origin, "swap", true)) return std::nullopt;
  time.body = step.alternating(loop->origin);
  time.step *= 2;
  context.note(loop->origin, "the steps of this loop alternate between two buffers, so nothing is copied back");
  return body_of({make_node(loop->origin, std::move(time))});
}

}  // namespace sdfuse::core::cuda
