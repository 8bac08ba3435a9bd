#include "analysis/solver/solver.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <boost/pending/disjoint_sets.hpp>
#include <unordered_map>
#include <unordered_set>

#include "analysis/solver/isl_engine.h"
#include "analysis/solver/presburger.h"
#include "graph/algebra.h"

namespace sdfuse::core {
namespace {

using Kind = Clause::Kind;
using Shape = std::vector<std::int64_t>;
template <typename Answer>
using Memory = std::unordered_map<Shape, Answer, boost::hash<Shape>>;

template <typename AnyClause, typename Visit>
void for_each_term(AnyClause& clause, const Visit& visit) {
  for (auto& term : clause.terms) visit(term);
  for (auto& part : clause.parts) for_each_term(part, visit);
}

void encode(const Clause& clause, Shape& shape) {
  shape.insert(shape.end(), {static_cast<std::int64_t>(clause.kind), clause.constant,
                             std::ssize(clause.terms) + std::ssize(clause.parts)});
  for (const auto& [unknown, coefficient] : clause.terms) shape.insert(shape.end(), {unknown, coefficient});
  for (const Clause& part : clause.parts) encode(part, shape);
}

/// Conjuncts that share no unknown with the others, renumbered by first appearance.
struct Component {
  Clause clause;
  int unknowns = 0;
  std::optional<int> objective;
};

std::vector<Component> split(std::vector<Clause> conjuncts, std::size_t unknowns, std::optional<int> objective) {
  // Conjuncts without unknowns gather under one more element.
  boost::disjoint_sets_with_storage<> sets(unknowns + 1);
  std::vector<std::size_t> anchors;
  for (const Clause& conjunct : conjuncts) {
    std::size_t& anchor = anchors.emplace_back(unknowns);
    for_each_term(conjunct, [&](const Clause::Term& term) {
      if (anchor == unknowns) anchor = term.unknown;
      sets.union_set(anchor, static_cast<std::size_t>(term.unknown));
    });
  }
  std::vector<Component> components;
  std::vector<int> component_of(unknowns + 1, -1);
  std::vector<int> renumbered(unknowns, -1);
  for (std::size_t i = 0; i < conjuncts.size(); ++i) {
    int& number = component_of[sets.find_set(anchors[i])];
    if (number < 0) {
      number = static_cast<int>(components.size());
      components.emplace_back();
    }
    Component& component = components[number];
    for_each_term(conjuncts[i], [&](Clause::Term& term) {
      if (renumbered[term.unknown] < 0) renumbered[term.unknown] = component.unknowns++;
      if (term.unknown == objective) component.objective = renumbered[term.unknown];
      term.unknown = renumbered[term.unknown];
    });
    component.clause.parts.push_back(std::move(conjuncts[i]));
  }
  return components;
}

}  // namespace

class Solver::Implementation {
 public:
  Implementation(const Program& program, unsigned long budget) : engine_(budget) {
    std::unordered_set<Expr> seen;
    const auto assume = [&](const Expr& assumption) {
      if (!seen.insert(assumption).second) return;
      for_each_part(assumption, [&](const Expr& part) {
        if (part.is(Op::Variable)) assumptions_on_[part].push_back(assumption);
      });
    };
    for (const Expr& assumption : program.assumptions) std::ranges::for_each(flatten(Op::And, assumption), assume);
    for (const ContainerPtr& argument : program.arguments) {
      for (const Expr& extent : argument->shape) assume(at_least(extent, Expr::integer(0)));
    }
  }

  Range range(const Facts& facts, const Expr& value) {
    ClauseBuilder builder;
    std::vector<Clause> conjuncts;
    std::optional<int> objective;
    if (value) {
      objective = builder.unknown_for(objective_);
      builder.require(Expr::make(Op::Eq, {objective_, value}), conjuncts);
    }
    for (const Expr& fact : facts) builder.require(fact, conjuncts);
    add_assumptions(builder, conjuncts);
    if (!builder.in_budget()) return {.gave_up = true};

    Range result;
    for (const Component& component : split(std::move(conjuncts), builder.atoms().size(), objective)) {
      Shape shape{component.objective.value_or(-1)};
      encode(component.clause, shape);
      const auto [entry, is_new] = ranges_.try_emplace(std::move(shape));
      if (is_new) entry->second = engine_.range(component.clause, component.unknowns, component.objective);
      if (entry->second.empty) return Range::none();
      if (component.objective || (!objective && entry->second.gave_up)) result = entry->second;
    }
    return result;
  }

  bool covers(const Facts& facts, const std::vector<Exists>& alternatives) {
    ClauseBuilder builder;
    Clause set;
    for (const Expr& fact : facts) builder.require(fact, set.parts);
    std::vector<IslEngine::Projection> pieces;
    for (const Exists& alternative : alternatives) {
      if (auto piece = projection(builder, alternative)) pieces.push_back(std::move(*piece));
    }
    add_assumptions(builder, set.parts);
    if (!builder.in_budget()) return false;

    Shape shape;
    encode(set, shape);
    for (const IslEngine::Projection& piece : pieces) {
      encode(piece.clause, shape);
      shape.push_back(std::ssize(piece.hidden));
      shape.insert(shape.end(), piece.hidden.begin(), piece.hidden.end());
    }
    const auto [entry, is_new] = subsets_.try_emplace(std::move(shape));
    if (is_new) entry->second = engine_.is_subset(set, static_cast<int>(builder.atoms().size()), pieces);
    return entry->second;
  }

  std::optional<Sizes> example(const Facts& facts) {
    ClauseBuilder builder;
    Clause set;
    for (const Expr& fact : facts) builder.require(fact, set.parts);
    add_assumptions(builder, set.parts);
    if (!builder.in_budget()) return std::nullopt;
    const int unknowns = static_cast<int>(builder.atoms().size());
    Shape shape;
    encode(set, shape);
    const auto [entry, is_new] = samples_.try_emplace(std::move(shape));
    if (is_new) entry->second = engine_.sample(set, unknowns);
    const auto& point = entry->second;
    if (!point) return std::nullopt;
    Sizes values;
    for (int unknown = 0; unknown < std::min<int>(unknowns, std::ssize(*point)); ++unknown) {
      const Expr& atom = builder.atoms()[unknown];
      if (atom.is(Op::Variable) && !builder.is_quotient(unknown)) values[atom.name()] = (*point)[unknown];
    }
    return values;
  }

 private:
  // Only those that bear on the question, so that its shape does not depend on the rest of the program.
  void add_assumptions(ClauseBuilder& builder, std::vector<Clause>& conjuncts) const {
    std::vector<Expr> added;
    for (std::size_t unknown = 0; unknown < builder.atoms().size(); ++unknown) {
      const auto found = assumptions_on_.find(builder.atoms()[unknown]);
      if (found == assumptions_on_.end()) continue;
      for (const Expr& assumption : found->second) {
        if (std::ranges::find(added, assumption) == added.end())
          builder.require(added.emplace_back(assumption), conjuncts);
      }
    }
  }

  // Absent if a bound variable occurs in something that is not linear: the projection would claim too much.
  static std::optional<IslEngine::Projection> projection(ClauseBuilder& builder, const Exists& alternative) {
    IslEngine::Projection piece;
    for (const Expr& fact : alternative.facts) builder.require(fact, piece.clause.parts);
    bool is_exact = true;
    for_each_term(piece.clause, [&](const Clause::Term& term) {
      const Expr& atom = builder.atoms()[term.unknown];
      const bool is_bound =
          std::ranges::any_of(alternative.variables, [&](const std::string& name) { return mentions(atom, name); });
      if (is_bound && !atom.is(Op::Variable)) is_exact = false;
      if ((is_bound || builder.is_quotient(term.unknown)) && std::ranges::count(piece.hidden, term.unknown) == 0) {
        piece.hidden.push_back(term.unknown);
      }
    });
    return is_exact ? std::optional(std::move(piece)) : std::nullopt;
  }

  IslEngine engine_;
  Expr objective_ = Expr::variable("");
  std::unordered_map<Expr, std::vector<Expr>> assumptions_on_;
  Memory<Range> ranges_;
  Memory<bool> subsets_;
  Memory<std::optional<std::vector<std::int64_t>>> samples_;
};

Solver::Solver(const Program& program, unsigned long budget)
    : implementation_(std::make_unique<Implementation>(program, budget)) {}

Solver::~Solver() = default;

bool Solver::is_impossible(const Facts& facts) { return implementation_->range(facts, {}).empty; }

bool Solver::proves(Facts facts, const Expr& claim) {
  if (claim.is_true()) return true;
  facts.push_back(Expr::make(Op::Not, {claim}));
  return is_impossible(facts);
}

Range Solver::range(const Facts& facts, const Expr& value) { return implementation_->range(facts, value); }

bool Solver::covers(const Facts& facts, const std::vector<Exists>& alternatives) {
  return implementation_->covers(facts, alternatives);
}

std::optional<Sizes> Solver::example(const Facts& facts) { return implementation_->example(facts); }

}  // namespace sdfuse::core
