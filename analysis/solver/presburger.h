#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "graph/expr.h"
#include "graph/linear.h"

namespace sdfuse::core {

/// A formula of linear integer constraints on numbered unknowns. It has no names and no negation.
struct Clause {
  enum class Kind : std::uint8_t { All, Any, NonNegative, Zero };
  struct Term {
    int unknown;
    std::int64_t coefficient;
  };
  Kind kind = Kind::All;
  std::vector<Clause> parts;  ///< Of All and Any.
  std::vector<Term> terms;    ///< Of a constraint on `constant + sum(terms)`.
  std::int64_t constant = 0;
};

/// Turns conditions into clauses. Minima, maxima, selections and division by constants are exact. Anything else that
/// is not linear, such as a product or a load, becomes an unknown that equal expressions share.
class ClauseBuilder {
 public:
  /// Appends clauses whose conjunction is `condition`.
  void require(const Expr& expr, std::vector<Clause>& conjuncts);
  int unknown_for(const Expr& atom);
  /// What each unknown stands for.
  const std::vector<Expr>& atoms() const { return atoms_; }
  /// Whether the unknown was made up for a quotient. It is then defined by clauses of the call that used it.
  bool is_quotient(int unknown) const;
  /// False once a formula has grown too large or its numbers too big. The clauses then mean nothing.
  bool in_budget() const { return budget_ > 0; }

 private:
  Clause condition(const Expr& expr, bool holds);
  Clause comparison(Op op, LinearForm difference);
  Clause constraint(Clause::Kind kind, LinearForm form);
  Clause case_split(Clause::Kind kind, const LinearForm& rest, const LinearForm::Term& term);
  LinearForm with_quotient(const Expr& division);

  std::vector<Expr> atoms_;
  std::unordered_map<Expr, int> unknowns_;
  std::vector<Clause> definitions_;
  int quotients_ = 0;
  int budget_ = 4000;
};

}  // namespace sdfuse::core
