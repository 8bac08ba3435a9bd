#include "passes/loops/sink.h"

#include <algorithm>
#include <map>

#include "analysis/estimate/prices.h"
#include "analysis/values/uniformity.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/predicate.h"

namespace sdfuse::core {
namespace {

class Sinker {
 public:
  Sinker(const NodePtr& map, const Lanes& lanes, NameSupply& names)
      : map_(*map->as<Loop>()), origin_(map->origin), lanes_(lanes), names_(names), uniformity_(map) {
    // Masks as wide as the data fill vectors alike.
    for_each_node(*map, [&](const Node& node) {
      for_each_memlet(node, [&](const Expr& memlet, Use) {
        if (memlet.type() == Type::F64) mask_type_ = Type::I64;
      });
    });
  }

  Body sink() {
    const Body body = sink(map_.body, Expr::boolean(true));
    return with_fresh_names(widened(body), names_);
  }

 private:
  enum class Kind : std::uint8_t {
    Vector,    ///< Goes in a loop over lanes.
    Whole,     ///< Too, with all that is inside it.
    Apart,     ///< Too, and with nothing else.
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

  bool resists_vectors(const Node& node) const { return needs_scalar_code(node, uniformity_, lanes_.mode); }

  bool is_uniform_statement(const Node& node) const {
    return node.as<Tasklet>() != nullptr && uniformity_.is_uniform_local(node.as<Tasklet>()->target.name());
  }

  bool acts_for_all_lanes(const Node& node) const {
    const Effects effects(make_node(node.origin, node.kind));
    return std::ranges::any_of(effects.storages(), [&](const StorageEffects& storage) {
      return !storage.writes.empty() && uniformity_.is_uniform_local(storage.storage);
    });
  }

  // A short branch on a uniform condition may stay in a loop over lanes, which saves cutting that loop.
  Kind kind_of(const Node& node, bool keeps_uniform_branches) const {
    if (is_uniform_statement(node)) return Kind::Uniform;
    if (lanes_.keeps_whole && lanes_.keeps_whole(node, uniformity_) && !acts_for_all_lanes(node)) return Kind::Whole;
    if (lanes_.keeps_apart && lanes_.keeps_apart(node, uniformity_) && !acts_for_all_lanes(node)) return Kind::Apart;
    if (node.as<Tasklet>() != nullptr) return resists_vectors(node) ? Kind::Scalar : Kind::Vector;
    const bool is_uniform = uniformity_.has_uniform_control(node);
    if (uniformity_.differs_by_exits(node)) return Kind::Exiting;
    if (node.as<Branch>() == nullptr) return is_uniform ? Kind::Lockstep : Kind::Scalar;
    const bool is_plain = !any_node(node, [&](const Node& part) {
      const bool is_statement = part.as<Tasklet>() != nullptr || part.as<Branch>() != nullptr;
      return !is_statement || is_uniform_statement(part) || declares_array(part);
    });
    const bool fits = is_plain && code_size(node) <= lanes_.longest_run;
    if (is_uniform && !(fits && keeps_uniform_branches)) return Kind::Lockstep;
    if (!fits) return Kind::Masked;
    return any_node(node, [&](const Node& part) { return resists_vectors(part); }) ? Kind::Scalar : Kind::Vector;
  }

  static bool declares_array(const Node& node) {
    return std::ranges::any_of(
        bodies_of(node), [](const Body* body) { return !std::ranges::all_of(body->locals, &Container::is_scalar); });
  }

  static bool is_run(const Piece& piece) { return piece.kind <= Kind::Scalar; }

  void add_to_run(std::vector<Piece>& pieces, Kind kind, const NodePtr& node) const {
    const std::int64_t size = code_size(*node);
    if (pieces.empty() || pieces.back().kind != kind || kind == Kind::Apart ||
        (kind != Kind::Whole && pieces.back().size + size > lanes_.longest_run)) {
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
      const Expr mask = Expr::load(declarations.locals.emplace_back(make_transient(names_.fresh("mask"), mask_type_)));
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
    const Expr mask = Expr::load(declarations.locals.emplace_back(make_transient(names_.fresh("running"), mask_type_)));
    crossing_.emplace(mask.name(), nullptr);
    uniformity_.add_varying(mask.name());
    const Expr is_running = converted(Type::Bool, mask);
    const auto set_mask = [&](const Expr& condition) {
      return over_lanes(body_of({assignment(node.origin, mask, converted(mask_type_, condition))}),
                        Mapping::Level::Block);
    };
    Body body = if_any(mask, sink(with_exits_masked(*bodies_of(node).front(), mask), is_running),
                       body_of({make_node(node.origin, Break{})}));
    if (const auto* repeated = node.as<While>()) {
      if (!repeated->condition.is_true())
        body.nodes.insert(body.nodes.begin(), set_mask(both(is_running, repeated->condition)));
      return body_of({set_mask(active), make_node(node.origin, While{Expr::boolean(true), std::move(body)})});
    }
    Loop loop = *node.as<Loop>();
    loop.body = std::move(body);
    return body_of({set_mask(active), make_node(node.origin, std::move(loop))});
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
    const Expr any = Expr::load(make_transient(names_.fresh("any_lane"), mask_type_));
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
    const bool is_one_run = !any_node(body, is_loop) && code_size(body) <= lanes_.longest_run;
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
      const auto level = piece.kind == Kind::Scalar ? Mapping::Level::None : Mapping::Level::Block;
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
      shape.push_back(local->is_scalar() ? Expr::integer(lanes_.width) : lanes_.array_width);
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
  const Lanes& lanes_;
  NameSupply& names_;
  Uniformity uniformity_;
  Type mask_type_ = Type::I32;
  std::map<std::string, ContainerPtr> crossing_;  ///< With its lanes, once widened.
};

}  // namespace

bool needs_scalar_code(const Node& node, const Uniformity& uniformity, FpMode mode) {
  const auto varies = [&](const Expr& expr) { return !uniformity.is_uniform(expr); };
  const auto* tasklet = node.as<Tasklet>();
  const bool scatters = tasklet != nullptr && std::ranges::any_of(tasklet->target.operands(), [&](const Expr& e) {
                          return any_part(e, [&](const Expr& part) { return part.is(Op::Load) && varies(part); });
                        });
  return scatters || has_scalar_operation(node, mode, varies);
}

Body sunk(const NodePtr& map, const Lanes& lanes, NameSupply& names) { return Sinker(map, lanes, names).sink(); }

}  // namespace sdfuse::core
