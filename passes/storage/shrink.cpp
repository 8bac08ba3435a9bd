#include "passes/storage/shrink.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "analysis/dataflow/dataflow.h"
#include "analysis/liveness.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "graph/print.h"
#include "passes/edits.h"
#include "passes/plan.h"
#include "passes/storage/window.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

std::vector<const Site*> sites_of(const Dataflow::Users& users) {
  std::vector<const Site*> sites;
  for (const Dataflow::User& user : users) {
    for (const Site* site : user.storage->sites()) sites.push_back(site);
  }
  return sites;
}

/// A window of the loop at `position`. What the nodes before and after it touch lies in its first and last window.
struct Slide {
  std::size_t position;
  Window window;
};

/// One of the arrays that a sequence declares.
class ArrayShrinker {
 public:
  ArrayShrinker(const Sequence& sequence, ContainerPtr array)
      : array_(std::move(array)),
        users_(*sequence.dataflow().users_of(array_->name)),
        sites_(sites_of(users_)),
        body_(sequence.body),
        place_(sequence.place),
        context_(sequence.context) {}

  Answer shrink() {
    if (has_region_access()) return move_inward();
    if (std::optional<Plan> split = split_fixed_dimensions()) return *split;
    if (!context_.allows(Rule::Shrink)) return {};
    for (std::size_t dim = 0; dim < array_->rank(); ++dim) {
      const std::optional<Slide> slide = find_slide(dim);
      if (!slide) continue;
      const bool is_private = slide->window.depth() == 1 && users_.size() == 1;
      if (is_private) return drop_dimension(*slide);
      if (array_->rank() == 1 && slide->window.depth() <= tuning::kDeepestCarry && is_ordered(*slide))
        return make_scalars(*slide);
    }
    return move_inward();
  }

  Answer fold_into_ring() {
    for (std::size_t dim = 0; dim < array_->rank() && !has_region_access() && context_.allows(Rule::Shrink); ++dim) {
      const std::optional<Slide> slide = find_slide(dim);
      const std::int64_t longest =
          std::min(tuning::kDeepestRing, array_->shape[dim].as_int().value_or(tuning::kDeepestRing + 1) - 1);
      if (slide && is_ordered(*slide) && slide->window.depth() <= longest) return make_ring(slide->window);
    }
    return context_.is_explaining() && !element_count(*array_).as_int() ? why_kept() : Answer();
  }

 private:
  bool has_region_access() const {
    return std::ranges::any_of(sites_, [](const Site* site) { return is_region(site->use); });
  }

  const Loop& loop_of(const Slide& slide) const { return *body_.nodes[slide.position]->as<Loop>(); }
  bool is_ordered(const Slide& slide) const { return !loop_of(slide).is_map(); }

  Plan plan(Rule rule, const std::string& outcome, std::function<void(Edits&)> rewrite) const {
    const double bytes = 2 * place_.repeats * context_.costs().bytes(*array_);
    return {{rule, quote_name(array_->name) + " " + outcome, {sites_.front()->node->origin}, {}, bytes},
            std::move(rewrite)};
  }

  bool is_fixed_dimension(std::size_t dim) const {
    const Expr& base = sites_.front()->memlet.operand(dim);
    const auto varies = [&](const Loop* loop) { return mentions(base, loop->index); };
    return is_fixed_input(base) && std::ranges::none_of(loops_of(*sites_.front()), varies) &&
           std::ranges::all_of(sites_, [&](const Site* site) {
             return constant_difference(site->memlet.operand(dim), base).has_value();
           });
  }

  // Subscripts a constant apart name different elements, so each can have a container of its own.
  std::optional<Plan> split_fixed_dimensions() {
    std::vector<std::size_t> dims;
    for (std::size_t dim = 0; dim < array_->rank(); ++dim) {
      if (is_fixed_dimension(dim)) dims.push_back(dim);
    }
    const auto is_constant = [&](std::size_t dim) { return sites_.front()->memlet.operand(dim).as_int().has_value(); };
    const Rule rule = std::ranges::all_of(dims, is_constant) ? Rule::Unroll : Rule::Shrink;
    if (dims.empty() || !context_.allows(rule)) return std::nullopt;

    const auto key_of = [dims](const Expr& memlet) {
      std::string key;
      for (const std::size_t dim : dims) {
        const std::int64_t offset = LinearForm::of(memlet.operand(dim)).constant;
        key += fmt::format("{}{}{}", key.empty() ? "_at" : "x", offset < 0 ? "m" : "", std::abs(offset));
      }
      return key;
    };
    std::map<std::string, ContainerPtr> parts;
    for (const Site* site : sites_) parts[key_of(site->memlet)];
    const char* kind = dims.size() == array_->rank() ? "scalar" : "smaller array";
    const std::string outcome =
        parts.size() == 1 ? fmt::format("became a {}", kind) : fmt::format("was split into {} {}s", parts.size(), kind);
    return plan(rule, outcome, [=, array = array_, &names = context_.names()](Edits& edits) mutable {
      for (auto& [key, part] : parts) {
        part = without_dimensions(*array, dims, parts.size() == 1 ? array->name : names.fresh(array->name + key));
        edits.declare(part);
      }
      edits.redirect(*array, [=](const Expr& memlet) {
        return Expr::load(parts.at(key_of(memlet)), without(memlet.operands(), dims));
      });
    });
  }

  std::optional<Slide> find_slide(std::size_t dim) {
    for (const Dataflow::User& user : users_) {
      const NodePtr& node = body_.nodes[user.position];
      if (node->as<Loop>() == nullptr || is_scheduled(*node)) continue;
      std::optional<Window> window = find_window(node, user.storage->sites(), dim, place_, context_);
      if (!window) continue;
      Slide slide{user.position, std::move(*window)};
      const auto fits = [&](const Dataflow::User& other) {
        return other.position == user.position || add_ends(slide, other);
      };
      return std::ranges::all_of(users_, fits) ? std::optional(std::move(slide)) : std::nullopt;
    }
    return std::nullopt;
  }

  // Before the loop the window stands at its first iteration, and after it one past the last.
  bool add_ends(Slide& slide, const Dataflow::User& user) {
    const Loop& loop = loop_of(slide);
    const bool is_after = user.position > slide.position;
    const Expr& index = is_after ? loop.end : loop.begin;
    if (!is_fixed_input(loop.begin) || !is_fixed_input(loop.end)) return false;
    if (is_after && (breaks_out(loop.body) ||
                     !context_.solver().proves(place_.facts, at_least(trip_count(loop), Expr::integer(0)))))
      return false;
    const Expr base = substitute(slide.window.base, {{loop.index, index}});
    return std::ranges::all_of(user.storage->sites(), [&](const Site* site) {
      const Expr& subscript = site->memlet.operand(slide.window.dim);
      const auto offset = constant_difference(subscript, base);
      return offset && slide.window.pin(subscript, *offset);
    });
  }

  Plan drop_dimension(const Slide& slide) const {
    const std::vector<std::size_t> dims{slide.window.dim};
    const ContainerPtr slice = without_dimensions(*array_, dims, array_->name);
    const std::string outcome =
        slice->is_scalar() ? "became a scalar" : "became private to " + describe(*body_.nodes[slide.position]);
    return plan(Rule::Shrink, outcome, [=](Edits& edits) {
      edits.declare_inside(slide.position, slice);
      edits.redirect(*slice, [=](const Expr& memlet) { return Expr::load(slice, without(memlet.operands(), dims)); });
    });
  }

  Plan make_scalars(const Slide& slide) const {
    const std::string loop = describe(*body_.nodes[slide.position]);
    return plan(Rule::Shrink, fmt::format("became {} scalars carried through {}", slide.window.depth(), loop),
                [*this, slide](Edits& edits) { carry_in_scalars(slide, edits); });
  }

  void carry_in_scalars(const Slide& slide, Edits& edits) const {
    const Origin& origin = body_.nodes[slide.position]->origin;
    const Window& window = slide.window;
    const std::vector<Expr> carries = make_carries(*array_, window.depth(), context_.names());
    const auto cleared = [&](const Expr& carry) {
      return make_node(origin, Tasklet{carry, converted(carry.type(), Expr::integer(0))});
    };
    // Rotation copies elements that may never have been written, so every carry starts defined.
    for (const Expr& carry : carries) {
      edits.declare(carry.container());
      edits.insert_before(users_.front().position, cleared(carry));
    }
    for (const NodePtr& move : rotation(origin, carries)) edits.append_inside(slide.position, move);
    // The newest element is unwritten when an iteration starts, unless it is the first and the element was set before.
    if (!touches_newest_before(slide)) edits.prepend_inside(slide.position, cleared(carries.front()));
    edits.redirect(*array_,
                   [=](const Expr& memlet) { return carries[window.age(window.offset_of(memlet.operand(0)))]; });
  }

  bool touches_newest_before(const Slide& slide) const {
    return std::ranges::any_of(users_, [&](const Dataflow::User& user) {
      return user.position < slide.position &&
             std::ranges::any_of(
                 user.storage->writes,
                 [&](const Site& site) {
                   return slide.window.age(slide.window.offset_of(site.memlet.operand(0))) == 0;
                 });
    });
  }

  Plan make_ring(const Window& window) const {
    Container ring = *array_;
    // An array of symbolic size may turn out to have far fewer levels than the window.
    const Expr depth = Expr::integer(window.depth());
    ring.shape[window.dim] = depth;
    if (window.depth() > tuning::kAlwaysAffordedRing && !element_count(ring).as_int()) {
      ring.shape[window.dim] = minimum(depth, array_->shape[window.dim]);
    }
    ring.strides.clear();
    const ContainerPtr folded = make_container(std::move(ring));
    return plan(Rule::Shrink, fmt::format("became a ring of {} levels", window.depth()), [=](Edits& edits) {
      edits.declare(folded);
      edits.redirect(*folded, [=](const Expr& memlet) {
        std::vector<Expr> subscripts = memlet.operands();
        subscripts[window.dim] = floor_mod(subscripts[window.dim], window.depth());
        return Expr::load(folded, std::move(subscripts));
      });
    });
  }

  // Inside a map a whole copy per iteration would be a loss, so it must be sure to fall apart further in.
  bool falls_apart_inside(const Loop& map) const {
    const Site& model = *sites_.front();
    if (std::ranges::any_of(sites_, [](const Site* site) { return is_region(site->use) || site->use == Use::Update; }))
      return false;
    for (std::size_t dim = 0; dim < array_->rank(); ++dim) {
      const Expr& base = model.memlet.operand(dim);
      const auto keeps_step = [&](const Site* site) {
        return constant_difference(site->memlet.operand(dim), base).has_value();
      };
      if (mentions(base, map.index) && is_fixed_input(base) && std::ranges::all_of(sites_, keeps_step) &&
          std::ranges::all_of(loops_of(model),
                              [&](const Loop* loop) { return loop->is_map() || !mentions(base, loop->index); })) {
        return true;
      }
    }
    return false;
  }

  Answer move_inward() const {
    const std::size_t position = users_.front().position;
    const NodePtr& node = body_.nodes[position];
    if (users_.size() > 1 || !context_.allows(Rule::Privatize) || is_scheduled(*node) || node->as<Pack>() != nullptr)
      return {};
    const auto arm_of = [](const Site* site) { return site->scope == nullptr ? nullptr : scopes_of(*site).front(); };
    const Scope* arm = arm_of(sites_.front());
    if (arm == nullptr ||
        std::ranges::any_of(sites_, [&](const Site* site) { return arm_of(site) != arm || site->node == node.get(); }))
      return {};
    if (const auto* loop = node->as<Loop>(); loop != nullptr && loop->is_map()) {
      if (!falls_apart_inside(*loop)) return {};
    } else if (node->as<Branch>() == nullptr &&
               exposed_read(setting_in(context_.effects(node), context_.solver(), place_.facts),
                            *users_.front().storage, 1) != nullptr) {
      return {};
    }
    return Plan{
        {Rule::Privatize, fmt::format("{} is local to {}", quote_name(array_->name), describe(*node)), {node->origin}},
        [=, array = array_](Edits& edits) {
          edits.remove(*array);
          edits.declare_inside(position, array, arm->otherwise);
        }};
  }

  Answer why_kept() const {
    const auto write = std::ranges::find_if(sites_, [](const Site* site) { return writes(site->use); });
    const Site& first = write == sites_.end() ? *sites_.front() : **write;
    const auto indirect = std::ranges::find_if(
        sites_, [](const Site* site) { return !std::ranges::all_of(site->memlet.operands(), is_fixed_input); });
    const Site& last = indirect == sites_.end() ? *sites_.back() : **indirect;
    const char* cause = indirect != sites_.end() ? "a subscript depends on data"
                        : users_.size() > 1      ? "its values are needed after the loop that makes them has ended"
                                            : "the iterations that share an element are not a short constant apart";
    return Remark{Rule::Shrink,
                  fmt::format("{} stays an array: {}", quote_name(array_->name), cause),
                  {first.node->origin, last.node->origin},
                  Refusal{indirect == sites_.end() ? Reason::StillLive : Reason::DataDependent,
                          array_->name,
                          {note_of(first), note_of(last)}},
                  2 * place_.repeats * context_.costs().bytes(*array_)};
  }

  ContainerPtr array_;
  const Dataflow::Users& users_;
  std::vector<const Site*> sites_;
  const Body& body_;
  const Place& place_;
  PassContext& context_;
};

}  // namespace

Answer plan_shrink(const Sequence& sequence, const ContainerPtr& array) {
  return ArrayShrinker(sequence, array).shrink();
}

Answer plan_ring(const Sequence& sequence, const ContainerPtr& array) {
  return ArrayShrinker(sequence, array).fold_into_ring();
}

Body shrink_transients(const Body& body, const Place& place, PassContext& context) {
  return at_each_array({body, place, context}, plan_shrink);
}

Body fold_into_rings(const Body& body, const Place& place, PassContext& context) {
  return at_each_array({body, place, context}, plan_ring);
}

}  // namespace sdfuse::core
