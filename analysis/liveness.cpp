#include "analysis/liveness.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "analysis/dependence.h"
#include "analysis/values/approach.h"
#include "analysis/values/comparisons.h"
#include "graph/linear.h"
#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

// The union of more pieces than this is rarely decided within ISL's budget.
constexpr std::size_t kMostPieces = 12;

/// One way in which the element is surely written: wherever some values of its variables satisfy its facts.
using Piece = Solver::Exists;
using Pieces = std::vector<Piece>;
using Writes = std::vector<const Site*>;

void add_to(Piece& piece, const Piece& more) {
  piece.variables.insert(piece.variables.end(), more.variables.begin(), more.variables.end());
  piece.facts.insert(piece.facts.end(), more.facts.begin(), more.facts.end());
}

/// Solves equations for variables, so that a test of data at `k'` becomes the very test that guards the read.
void eliminate_variables(Piece& piece) {
  for (std::size_t i = 0; i < piece.facts.size(); ++i) {
    const Expr fact = piece.facts[i];
    if (!fact.is(Op::Eq) || fact.operand(0).type() != Type::I64) continue;
    for (const std::string& variable : piece.variables) {
      const auto line = slope_in(fact.operand(0) - fact.operand(1), variable);
      if (!line || std::abs(line->slope.as_int().value_or(0)) != 1) continue;
      const Substitution solved{{variable, -line->slope * line->rest}};
      for (Expr& each : piece.facts) each = substitute(each, solved);
      break;
    }
  }
}

/// The node in the body at `depth` that holds a site.
const Node& holder_of(const Site& site, int depth) {
  const std::vector<const Scope*> scopes = scopes_of(site);
  return depth < std::ssize(scopes) ? *scopes[depth]->node : *site.node;
}

/// Splits writes in the order of the text into those of each node in the body at `depth`.
std::vector<Writes> by_holder(const Writes& writes, int depth) {
  std::vector<Writes> groups;
  for (const Site* write : writes) {
    if (groups.empty() || &holder_of(*groups.back().back(), depth) != &holder_of(*write, depth)) groups.emplace_back();
    groups.back().push_back(write);
  }
  return groups;
}

/// Collects the ways in which the element of one access may have been written. Every load in its facts stands for the
/// value at the time of the access.
class Coverage {
 public:
  /// `changes_inside` says what may change between entering a scope around the access and the access.
  Coverage(const Setting& setting, const Site& access, const std::function<bool(int, const Container&)>& changes_inside)
      : solver_(setting.solver), access_(access), facts_(setting.facts) {
    const std::vector<const Scope*> scopes = scopes_of(access);
    for (const Scope* scope : scopes) {
      const Changes changes = [&](const Container& other) { return changes_inside(scope->depth, other); };
      for (const Expr& condition : conditions_of(*scope)) {
        if (is_trusted(condition) && is_steady(condition, changes)) facts_.push_back(condition);
      }
    }
    const int inside_all = static_cast<int>(scopes.size()) + 1;
    element_ = known_subscripts(access, [&](const Container& other) { return changes_inside(inside_all, other); });
    // An unknown subscript is still in bounds.
    for (std::size_t d = 0; d < element_.size(); ++d) {
      if (!element_[d]) element_[d] = Expr::variable(primed(primed(std::to_string(d))));
      facts_.push_back(at_least(element_[d], Expr::integer(0)));
      facts_.push_back(less(element_[d], access.memlet.container()->shape[d]));
    }
  }

  const Facts& facts() const { return facts_; }
  bool can_use(const Site& write) const {
    return write.use == Use::Write && write.memlet.name() == access_.memlet.name();
  }

  /// For the writes of one node in the body at `depth`. It is sure to have run if `skipped_arm` of it has not.
  Pieces pieces_of(const Writes& writes, int depth, const Changes& changes, const Substitution& renamed = {},
                   std::optional<bool> skipped_arm = std::nullopt) const {
    const std::vector<const Scope*> scopes = scopes_of(*writes.front());
    if (depth == std::ssize(scopes)) return pieces_of(*writes.front(), changes, renamed);
    const Node& node = *scopes[depth]->node;
    if (may_stop_early(node)) return {};
    Substitution inner = renamed;
    if (const auto* loop = node.as<Loop>()) inner[loop->index] = Expr::variable(primed(loop->index));

    std::array<Pieces, 2> arms;
    for (const Writes& group : by_holder(writes, depth + 1)) {
      Pieces& arm = arms.at(scopes_of(*group.front())[depth]->otherwise ? 1 : 0);
      if (arm.size() < kMostPieces)
        std::ranges::move(pieces_of(group, depth + 1, changes, inner), std::back_inserter(arm));
    }
    if (skipped_arm) return arms.at(*skipped_arm ? 0 : 1);

    Pieces pieces;
    for (const bool otherwise : {false, true}) {
      Piece guard{.facts = conditions_of({.node = &node, .otherwise = otherwise})};
      const auto is_usable = [&](const Expr& fact) { return is_trusted(fact) && is_steady(fact, changes); };
      if (!std::ranges::all_of(guard.facts, is_usable)) continue;
      for (Expr& fact : guard.facts) fact = substitute(fact, inner);
      if (const auto* loop = node.as<Loop>()) guard.variables.push_back(primed(loop->index));
      for (const Piece& piece : arms.at(otherwise ? 1 : 0)) add_to(pieces.emplace_back(guard), piece);
    }
    // What both arms write is written whatever the data say.
    if (node.as<Branch>() == nullptr || is_bound_like(node.as<Branch>()->condition)) return pieces;
    Pieces joined;
    for (const Piece& first : arms[0]) {
      for (const Piece& second : arms[1]) {
        if (joined.size() < kMostPieces) add_to(joined.emplace_back(first), second);
      }
    }
    std::ranges::move(pieces, std::back_inserter(joined));
    return joined;
  }

  void add(Piece piece) {
    if (std::ranges::any_of(piece.facts, has_array_load)) eliminate_variables(piece);
    for (Expr& fact : piece.facts) fact = with_implied_tests_decided(fact);
    is_plain_ = is_plain_ || std::ranges::all_of(piece.facts, &Expr::is_true);
    if (pieces_.size() < kMostPieces && std::ranges::none_of(piece.facts, &Expr::is_false))
      pieces_.push_back(std::move(piece));
  }

  bool is_plain() const { return is_plain_; }
  bool is_full() const { return is_plain_ || pieces_.size() >= kMostPieces; }
  bool is_complete() const { return is_plain_ || solver_.covers(facts_, pieces_); }

 private:
  Pieces pieces_of(const Site& write, const Changes& changes, const Substitution& renamed) const {
    Piece piece;
    for (const Expr& subscript : known_subscripts(write, changes)) {
      if (!subscript) return {};
      piece.facts.push_back(equal(substitute(subscript, renamed), element_[piece.facts.size()]));
      if (piece.facts.back().is_false()) return {};
    }
    return {piece};
  }

  Expr with_implied_tests_decided(const Expr& condition) const {
    if (!condition.has_load()) return condition;
    if (condition.is(Op::And) || condition.is(Op::Or) || condition.is(Op::Not)) {
      return map_operands(condition, [&](const Expr& part) { return with_implied_tests_decided(part); });
    }
    for (const Expr& fact : facts_) {
      if (const auto outcome = fact.has_load() ? decided_by(fact, condition) : std::nullopt)
        return Expr::boolean(*outcome);
    }
    return condition;
  }

  Solver& solver_;
  const Site& access_;
  Facts facts_;
  std::vector<Expr> element_;
  Pieces pieces_;
  bool is_plain_ = false;  // One write names the very element, unconditionally.
};

/// The arm of a branch at `depth` that leaves a constant for which the read's guards fail.
std::optional<bool> arm_that_prevents(const Approach& read, const Facts& guards, int depth, const Node& branch) {
  if (depth == 0 || branch.as<Branch>() == nullptr) return std::nullopt;
  for (const bool otherwise : {false, true}) {
    const auto left_by_arm = [&](const Expr& part) {
      const bool is_scalar = part.is(Op::Load) && part.operands().empty() && part.container()->may_change();
      const Expr constant = is_scalar ? read.constant_after(depth, branch, otherwise, *part.container()) : Expr();
      return constant ? constant : part;
    };
    const auto fails = [&](const Expr& guard) { return guard.has_load() && transform(guard, left_by_arm).is_false(); };
    if (std::ranges::any_of(guards, fails)) return otherwise;
  }
  return std::nullopt;
}

}  // namespace

bool is_written_before(const Setting& setting, const Site& read, std::span<const Site> writes, int pinned_depth) {
  const Approach approach(read);
  const std::vector<const Scope*>& around = approach.scopes();
  Coverage coverage(setting, read, [&](int depth, const Container& other) {
    return setting.changes(other) && approach.is_written_inside(depth, other);
  });
  const auto changes_since = [&](int depth, const Node& node) -> Changes {
    return [&, depth](const Container& other) {
      return setting.changes(other) && (depth == 0 || approach.is_written_since(depth, node, other));
    };
  };

  // By the number of scopes that they share with the read.
  std::vector<Writes> earlier(around.size() + 1);
  std::vector<Writes> within(around.size());
  for (const Site& write : writes) {
    if (!coverage.can_use(write)) continue;
    const auto shared = std::ranges::mismatch(around, scopes_of(write)).in1 - around.begin();
    if (write.order < read.order) earlier[shared].push_back(&write);
    for (int depth = 0; depth < shared; ++depth) within[depth].push_back(&write);
  }
  for (int depth = pinned_depth; depth < std::ssize(earlier); ++depth) {
    for (const Writes& group : by_holder(earlier[depth], depth)) {
      const Node& holder = holder_of(*group.front(), depth);
      const auto skipped = arm_that_prevents(approach, coverage.facts(), depth, holder);
      for (Piece& piece : coverage.pieces_of(group, depth, changes_since(depth, holder), {}, skipped))
        coverage.add(std::move(piece));
      if (coverage.is_plain()) return true;
    }
  }
  for (int depth = pinned_depth; depth < std::ssize(within) && !coverage.is_full(); ++depth) {
    const auto* loop = around[depth]->node->as<Loop>();
    if (loop == nullptr || loop->is_map() || within[depth].empty()) continue;
    const Expr now = Expr::variable(loop->index);
    const Expr then = Expr::variable(primed(loop->index));
    for (Piece& piece : coverage.pieces_of(within[depth], depth, changes_since(depth, *around[depth]->node))) {
      piece.facts.push_back(precedes(*loop, then, now));
      coverage.add(std::move(piece));
    }
  }
  return coverage.is_complete();
}

const Site* exposed_read(const Setting& setting, const StorageEffects& storage, int pinned_depth) {
  for (const Site* site : storage.sites()) {
    if (reads(site->use) && !is_written_before(setting, *site, storage.writes, pinned_depth)) return site;
  }
  return nullptr;
}

bool is_covered_by(const Setting& setting, const Site& access, std::span<const Site* const> writes) {
  Coverage coverage(setting, access, [&](int, const Container& other) { return setting.changes(other); });
  Writes usable;
  std::ranges::copy_if(writes, std::back_inserter(usable), [&](const Site* write) { return coverage.can_use(*write); });
  for (const Writes& group : by_holder(usable, 0)) {
    for (Piece& piece : coverage.pieces_of(group, 0, setting.changes)) coverage.add(std::move(piece));
  }
  return coverage.is_complete();
}

bool is_surely_read(const Body& body, const Expr& memlet) {
  return std::ranges::any_of(body.nodes, [&](const NodePtr& node) {
    bool found = false;
    for_each_expr(*node, [&](const Expr& expr, Use use) { found |= reads(use) && always_evaluates(expr, memlet); });
    return found;
  });
}

bool is_surely_written(const Body& body, const Expr& memlet) {
  return std::ranges::any_of(body.nodes, [&](const NodePtr& node) {
    return node->as<Tasklet>() != nullptr && node->as<Tasklet>()->target == memlet;
  });
}

}  // namespace sdfuse::core
