#include "analysis/dependence.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "graph/linear.h"
#include "graph/names.h"
#include "graph/print.h"

namespace sdfuse::core {
namespace {

// Past this many pairs of sites, two nodes are simply taken to depend on each other.
constexpr std::size_t kMostOrderQueries = 64;
constexpr std::size_t kMostSitePairs = 512;  // Bounds the questions about one array's distances.

bool is_comparable(const Site& first, const Site& second) {
  return !is_region(first.use) && !is_region(second.use) && first.memlet.name() == second.memlet.name();
}

bool is_data_dependent(const Site& site) {
  return std::ranges::any_of(site.memlet.operands(), [](const Expr& subscript) { return subscript.has_load(); });
}

// A site that sweeps each dimension from a constant to a symbolic bound meets every other such site.
bool sweeps_container(const Site& site) {
  const std::vector<const Loop*> loops = loops_of(site);
  return std::ranges::all_of(site.memlet.operands(), [&](const Expr& subscript) {
    return std::ranges::any_of(loops, [&](const Loop* loop) {
      return subscript.is(Op::Variable) && subscript.name() == loop->index && loop->step == 1 && loop->begin.as_int() &&
             loop->end.is(Op::Variable);
    });
  });
}

bool is_inside(const Site& site, const Loop* loop) {
  for (const Scope* scope = site.scope; scope != nullptr; scope = scope->parent) {
    if (scope->node->as<Loop>() == loop) return true;
  }
  return false;
}

bool varies_inside(const Expr& expr, const Site& site, const std::string& except = {}) {
  return std::ranges::any_of(loops_of(site),
                             [&](const Loop* loop) { return loop->index != except && mentions(expr, loop->index); });
}

// Of sites alike in memlet and scope, one speaks for all.
std::vector<const Site*> distinct_sites(const StorageEffects& storage) {
  std::vector<const Site*> distinct;
  for (const auto* sites : {&storage.writes, &storage.reads}) {
    for (const Site& site : *sites) {
      const bool is_known = std::ranges::any_of(distinct, [&](const Site* other) {
        return other->scope == site.scope && other->memlet == site.memlet &&
               is_region(other->use) == is_region(site.use);
      });
      if (!is_known) distinct.push_back(&site);
    }
  }
  return distinct;
}

std::optional<Overlap> crossing(const Setting& setting, const Site& first, const Site& second,
                                const CrossingQuery& query) {
  Overlap overlap = Overlap::within(setting, first, second, query.same);
  if (query.outer != nullptr && is_inside(first, query.outer) && is_inside(second, query.outer)) {
    const Expr index = Expr::variable(query.outer->index);
    overlap.restrict(precedes(*query.outer, index, overlap.at_second(index)));
  }
  if (is_inside(first, query.loop) && is_inside(second, query.loop)) {
    const Expr index = Expr::variable(query.loop->index);
    const Expr other = overlap.at_second(index);
    if (query.backward_only) {
      overlap.restrict(precedes(*query.loop, other, index));
    } else {
      // Without an outer order each pair is asked both ways round.
      overlap.restrict(query.outer != nullptr ? negation(equal(index, other)) : precedes(*query.loop, index, other));
    }
  }
  return overlap.is_empty() ? std::nullopt : std::optional(std::move(overlap));
}

// For messages: the indices without the numbers that made them unique, where that confuses none.
Substitution plain_indices(const Site& site) {
  const std::vector<const Loop*> loops = loops_of(site);
  Substitution plain;
  for (const Loop* loop : loops) {
    const std::string stem = stem_of(loop->index);
    const auto alike = std::ranges::count(loops, stem, [](const Loop* other) { return stem_of(other->index); });
    plain[loop->index] = Expr::variable(alike == 1 && !mentions(site.memlet, stem) ? stem : loop->index);
  }
  return plain;
}

}  // namespace

Expr precedes(const Loop& loop, const Expr& a, const Expr& b) { return loop.step > 0 ? less(a, b) : greater(a, b); }

Overlap::Overlap(const Setting& setting, const Site& first, const Site& second, const InstanceOptions& for_second)
    : solver_(&setting.solver),
      first_(&first),
      second_(&second),
      first_instance_(instance_of(first, setting.changes)),
      second_instance_(instance_of(second, setting.changes, for_second)),
      facts_(first_instance_.facts) {
  facts_.insert(facts_.end(), second_instance_.facts.begin(), second_instance_.facts.end());
  facts_.insert(facts_.end(), setting.facts.begin(), setting.facts.end());
  if (!is_comparable(first, second)) return;
  for (Expr& equation : same_element(*solver_, facts_, first_instance_, second_instance_)) {
    facts_.push_back(std::move(equation));
  }
}

Refusal Overlap::refusal() const {
  Refusal refusal{.container = first_->memlet.name(), .accesses = {note_of(*first_), note_of(*second_)}};
  refusal.witness = witness();
  if (first_->memlet.name() != second_->memlet.name()) {
    refusal.reason = Reason::MayAlias;
    refusal.remedy = fmt::format("dropping may_alias from {} or {}, if they never overlap",
                                 quote_name(first_->memlet.name()), quote_name(second_->memlet.name()));
  } else if (range({}).gave_up) {
    refusal.reason = Reason::Unknown;
  } else {
    refusal.reason =
        is_data_dependent(*first_) || is_data_dependent(*second_) ? Reason::DataDependent : Reason::Dependence;
  }
  return refusal;
}

std::string Overlap::witness() const {
  const std::optional<Sizes> example = solver_->example(facts_);
  if (!example) return {};
  Sizes rest = *example;
  const auto iteration = [&](const Site& site, const Instance& instance) {
    const std::vector<const Loop*> loops = loops_of(site);
    const Substitution plain = plain_indices(site);
    std::string text;
    for (std::size_t i = 0; i < loops.size(); ++i) {
      text += fmt::format("{}{} = {}", i > 0 ? ", " : "", quote_name(plain.at(loops[i]->index).name()),
                          rest[instance.indices[i]]);
      rest.erase(instance.indices[i]);
    }
    return "(" + text + ")";
  };
  std::string text = iteration(*first_, first_instance_);
  text += " and " + iteration(*second_, second_instance_);
  const char* separator = " when ";
  for (const auto& [name, value] : rest) {
    text += fmt::format("{}{} = {}", std::exchange(separator, ", "), quote_name(name), value);
  }
  return text;
}

AccessNote note_of(const Site& site) {
  const std::string what =
      is_region(site.use) ? quote_name(site.memlet.name()) : to_string(substitute(site.memlet, plain_indices(site)));
  const char* verb = !writes(site.use) ? "read " : reads(site.use) ? "update " : "write ";
  return {verb + what, site.node->origin};
}

std::optional<std::int64_t> uniform_distance(const Setting& setting, const Site& first, const Expr& first_time,
                                             const Site& second, const Expr& second_time) {
  if (!is_comparable(first, second)) return std::nullopt;
  LinearForm elapsed = LinearForm::of(second_time);
  elapsed.add(LinearForm::of(first_time), -1);
  for (std::size_t d = 0; d < first.memlet.operands().size(); ++d) {
    const Expr& a = first.memlet.operand(d);
    const Expr& b = second.memlet.operand(d);
    if (!is_steady(a, setting.changes) || !is_steady(b, setting.changes)) continue;
    LinearForm zero = LinearForm::of(b);
    zero.add(LinearForm::of(a), -1);
    if (zero.terms.size() != elapsed.terms.size()) continue;
    for (const int sign : {-1, 1}) {
      LinearForm distance = elapsed;
      distance.add(zero, sign);
      if (distance.terms.empty()) return distance.constant;
    }
  }
  return std::nullopt;
}

bool are_apart(const Expr& first_memlet, const Expr& second_memlet) {
  if (first_memlet.name() != second_memlet.name()) return false;
  for (std::size_t d = 0; d < first_memlet.operands().size(); ++d) {
    const Expr& a = first_memlet.operand(d);
    if (is_fixed_input(a) && constant_difference(a, second_memlet.operand(d)).value_or(0) != 0) return true;
  }
  return false;
}

bool must_keep_order(const Setting& setting, const StorageEffects& first, const StorageEffects& second) {
  if (first.writes.empty() && second.writes.empty()) return false;
  if (first.container->is_scalar()) return true;
  std::size_t queries = 0;
  const auto meet = [&](const std::vector<Site>& earlier, const std::vector<Site>& later) {
    return std::ranges::any_of(earlier, [&](const Site& a) {
      return std::ranges::any_of(later, [&](const Site& b) {
        if (!is_comparable(a, b)) return true;
        if (are_apart(a.memlet, b.memlet)) return false;
        return a.memlet == b.memlet || ++queries > kMostOrderQueries || (sweeps_container(a) && sweeps_container(b)) ||
               !Overlap(setting, a, b).is_empty();
      });
    });
  };
  return meet(first.writes, second.reads) || meet(first.writes, second.writes) || meet(first.reads, second.writes);
}

Distances distances_between(const Setting& setting, const Effects& earlier, const Expr& from, const Effects& later,
                            const Expr& to) {
  Distances result;
  for (const StorageEffects& storage : later.storages()) {
    const StorageEffects* other = earlier.find(storage.storage);
    if (other == nullptr || (other->writes.empty() && storage.writes.empty())) continue;
    const std::vector<const Site*> firsts = other->sites();
    const std::vector<const Site*> seconds = storage.sites();
    if (storage.container->is_scalar() || firsts.size() * seconds.size() > kMostSitePairs) return {Range{}};
    for (const Site* first : firsts) {
      for (const Site* second : seconds) {
        if (!writes(first->use) && !writes(second->use)) continue;
        const auto uniform = uniform_distance(setting, *first, from, *second, to);
        const Range range = uniform ? Range::exactly(*uniform) : Overlap(setting, *first, *second).range(to - from);
        result.all = result.all.hull(range);
        if (!result.all.empty && !(result.all.low && result.all.high)) return result;
        if (!storage.container->is_argument() && range.single()) result.through_transient = range.single();
      }
    }
  }
  return result;
}

bool is_partitioned_by(const StorageEffects& storage, const std::string& index, const Changes& changes) {
  const std::vector<const Site*> sites = storage.sites();
  const Site& model = *sites.front();
  for (std::size_t d = 0; d < model.memlet.operands().size(); ++d) {
    const Expr& subscript = model.memlet.operand(d);
    const auto line = slope_in(subscript, index);
    if (!line || line->slope.as_int().value_or(0) == 0 || !is_steady(subscript, changes) ||
        varies_inside(line->rest, model, index)) {
      continue;
    }
    const auto agrees = [&](const Site* site) {
      return is_comparable(model, *site) && site->memlet.operand(d) == subscript;
    };
    if (std::ranges::all_of(sites, agrees)) return true;
  }
  return false;
}

std::optional<Overlap> find_crossing(const Setting& setting, const StorageEffects& storage,
                                     const CrossingQuery& query) {
  if (storage.writes.empty() || is_partitioned_by(storage, query.loop->index, setting.changes)) return std::nullopt;
  const std::vector<const Site*> sites = distinct_sites(storage);
  for (const Site* first : sites) {
    for (const Site* second : sites) {
      if (!writes(first->use) && !writes(second->use)) continue;
      if (auto overlap = crossing(setting, *first, *second, query)) return overlap;
    }
  }
  return std::nullopt;
}

}  // namespace sdfuse::core
