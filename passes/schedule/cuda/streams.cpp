#include "passes/schedule/cuda/streams.h"

#include <algorithm>

#include "analysis/dependence.h"
#include "graph/make.h"
#include "passes/schedule/cuda/memory.h"

namespace sdfuse::core::cuda {
namespace {

/// When a site runs, within one iteration.
struct Occasion {
  const Site* site;
  Expr element;
  std::vector<Expr> conditions;
  bool is_certain = true;  ///< It runs whenever they hold.

  bool implies(const Occasion& other) const {
    return std::ranges::all_of(other.conditions, [&](const Expr& c) { return std::ranges::count(conditions, c) > 0; });
  }
};

Expr any_of(const std::vector<Occasion>& occasions) {
  Expr any = Expr::boolean(false);
  std::vector<const Occasion*> listed;
  for (const Occasion& occasion : occasions) {
    const auto is_wider = [&](const Occasion& other) { return occasion.implies(other) && !other.implies(occasion); };
    if (std::ranges::any_of(occasions, is_wider) ||
        std::ranges::any_of(listed, [&](const Occasion* other) { return occasion.implies(*other); })) {
      continue;
    }
    listed.push_back(&occasion);
    Expr all = Expr::boolean(true);
    for (const Expr& condition : occasion.conditions) all = both(all, condition);
    any = either(any, all);
  }
  return any;
}

class StreamFinder {
 public:
  StreamFinder(const NodePtr& loop, Solver& solver, const std::function<bool(const Expr&)>& is_known)
      : loop_(*loop->as<Loop>()), effects_(loop), setting_(setting_in(effects_, solver, none_)), is_known_(is_known) {}

  std::vector<Stream> find() const {
    std::vector<Stream> streams;
    if (breaks_out(loop_.body) || effects_.changes(loop_.end)) return streams;
    for (const StorageEffects& storage : effects_.storages()) {
      const Container& array = *storage.container;
      const auto is_plain = [](const Site& write) { return write.use == Use::Write; };
      if (is_small(array) || array.space == Space::Shared || !std::ranges::all_of(storage.writes, is_plain) ||
          (array.may_alias && !storage.writes.empty())) {
        continue;
      }
      std::vector<const Site*> sites = storage.sites();
      std::erase_if(sites, [](const Site* site) { return site->scope == nullptr; });
      std::vector<Expr> seen;
      for (const Site* site : sites) {
        if (std::ranges::count(seen, site->memlet) > 0) continue;
        if (auto stream = stream_of(seen.emplace_back(site->memlet), sites)) streams.push_back(std::move(*stream));
      }
    }
    return streams;
  }

 private:
  bool is_steady(const Expr& expr, const std::vector<const Loop*>& inner) const {
    return is_known_(expr) && !effects_.changes(expr) &&
           std::ranges::none_of(inner, [&](const Loop* loop) { return mentions(expr, loop->index); });
  }

  // Nothing if the element cannot be named before the iteration.
  std::optional<Occasion> occasion_of(const Site& site) const {
    Occasion occasion{&site};
    Substitution defined;
    std::vector<const Loop*> inner;
    for (const Scope* scope : scopes_of(site)) {
      if (scope->depth == 1) continue;
      if (const auto* branch = scope->node->as<Branch>()) {
        const Expr test = substitute(scope->otherwise ? negation(branch->condition) : branch->condition, defined);
        for (const Expr& conjunct : flatten(Op::And, test)) {
          if (is_steady(conjunct, inner)) occasion.conditions.push_back(conjunct);
          occasion.is_certain = occasion.is_certain && is_steady(conjunct, inner);
        }
      } else if (const auto* loop = scope->node->as<Loop>();
                 loop != nullptr && trip_count(*loop).as_int() == 1 && !breaks_out(loop->body)) {
        defined[loop->index] = substitute(loop->begin, defined);
      } else {
        if (loop != nullptr) inner.push_back(loop);
        occasion.is_certain = false;
      }
    }
    bool is_evaluated = writes(site.use);
    for_each_expr(*site.node, [&](const Expr& expr, Use use) {
      is_evaluated = is_evaluated || (use == Use::Value && always_evaluates(expr, site.memlet));
    });
    occasion.is_certain = occasion.is_certain && is_evaluated;
    occasion.element = substitute(site.memlet, defined);
    const auto is_fixed = [&](const Expr& subscript) { return is_steady(subscript, inner); };
    return std::ranges::all_of(occasion.element.operands(), is_fixed) ? std::optional(occasion) : std::nullopt;
  }

  // Whether `first` may touch an element that `second` touches in a later iteration, or as another memlet in the same.
  bool may_precede(const Site& first, const Site& second) const {
    const Expr index = index_of(loop_);
    const bool is_strict = first.memlet == second.memlet;
    Substitution primed;
    for (const Loop* loop : loops_of(second)) primed[loop->index] = Expr::variable(loop->index + "'");
    Site apart = second;
    apart.memlet = substitute(second.memlet, primed);
    if (const auto distance = uniform_distance(setting_, first, index, apart, substitute(index, primed))) {
      const std::int64_t later = loop_.step > 0 ? *distance : -*distance;
      if (later < 0 || (later == 0 && is_strict)) return false;
    }
    Overlap overlap = Overlap::within(setting_, first, second);
    const Expr other = overlap.at_second(index);
    overlap.restrict(is_strict ? precedes(loop_, index, other) : negation(precedes(loop_, other, index)));
    return !overlap.is_empty();
  }

  std::optional<Stream> stream_of(const Expr& memlet, const std::vector<const Site*>& sites) const {
    std::vector<Occasion> own;
    for (const Site* site : sites) {
      if (site->memlet != memlet) continue;
      const std::optional<Occasion> occasion = occasion_of(*site);
      if (!occasion || (!own.empty() && occasion->element != own.front().element)) return std::nullopt;
      own.push_back(*occasion);
    }
    std::vector<Occasion> certain;
    std::ranges::copy_if(own, std::back_inserter(certain), &Occasion::is_certain);
    const auto is_covered = [&](const Occasion& occasion) {
      return std::ranges::any_of(certain, [&](const Occasion& other) { return occasion.implies(other); });
    };
    const auto meets_earlier_write = [&](const Occasion& occasion) {
      return std::ranges::any_of(sites,
                                 [&](const Site* s) { return writes(s->use) && may_precede(*s, *occasion.site); });
    };
    if (!mentions(own.front().element, loop_.index) || !std::ranges::all_of(own, is_covered) ||
        std::ranges::any_of(own, meets_earlier_write)) {
      return std::nullopt;
    }

    Stream stream{memlet, own.front().element};
    std::vector<Occasion> stores;
    for (const Occasion& occasion : own) {
      const auto hides_old_value = [&](const Occasion& store) { return store.is_certain && occasion.implies(store); };
      if (writes(occasion.site->use)) {
        stores.push_back(occasion);
      } else if (std::ranges::none_of(stores, hides_old_value)) {
        stream.load_when = any_of(certain);
      }
    }
    const auto can_wait = [&](const Occasion& store) {
      return store.is_certain &&
             std::ranges::none_of(sites, [&](const Site* s) { return may_precede(*store.site, *s); });
    };
    stream.is_written = !stores.empty();
    if (stream.is_written && std::ranges::all_of(stores, can_wait)) stream.store_when = any_of(stores);
    return stream;
  }

  const Loop& loop_;
  Effects effects_;
  Facts none_;
  Setting setting_;
  const std::function<bool(const Expr&)>& is_known_;
};

}  // namespace

std::vector<Stream> streams_of(const NodePtr& loop, Solver& solver, const std::function<bool(const Expr&)>& is_known) {
  return StreamFinder(loop, solver, is_known).find();
}

Body through_stand_ins(const Body& body, const std::vector<Stream>& streams, const std::vector<Expr>& stand_ins) {
  const auto stream_at = [&](const Expr& memlet) { return std::ranges::find(streams, memlet, &Stream::memlet); };
  const ExprRewrite replace = [&](const Expr& expr) {
    if (!expr.has_load()) return expr;
    const auto stream = stream_at(expr);
    return stream != streams.end() ? stand_ins[stream - streams.begin()] : map_operands(expr, replace);
  };
  Body result{.locals = body.locals};
  for (const NodePtr& original : body.nodes) {
    const NodePtr node = map_exprs(original, [&](const Expr& expr, Use) { return replace(expr); });
    result.nodes.push_back(
        map_bodies(node, [&](const Body& inner) { return through_stand_ins(inner, streams, stand_ins); }));
    const auto* tasklet = original->as<Tasklet>();
    const auto stream = tasklet != nullptr ? stream_at(tasklet->target) : streams.end();
    if (stream != streams.end() && !stream->store_when) {
      result.nodes.push_back(assignment(node->origin, tasklet->target, node->as<Tasklet>()->target));
    }
  }
  return result;
}

}  // namespace sdfuse::core::cuda
