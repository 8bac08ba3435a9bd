#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/expr.h"

namespace sdfuse::core {

/// An I64 expression as `constant + sum(coefficient * atom)`. An atom is a variable, any expression that is not a sum,
/// or a product of those. Terms are sorted and distinct, so equal polynomials have equal forms.
struct LinearForm {
  struct Term {
    Expr atom;
    std::int64_t coefficient;
    bool operator==(const Term&) const = default;
  };
  std::vector<Term> terms;
  std::int64_t constant = 0;

  static LinearForm of(const Expr& expr);
  Expr to_expr() const;
  /// `*this += scale * other`
  void add(const LinearForm& other, std::int64_t scale = 1);
};

/// `expr == slope * variable + rest`, where neither part mentions the variable.
struct Slope {
  Expr slope;
  Expr rest;
};
std::optional<Slope> slope_in(const Expr& expr, const std::string& variable);

/// `a - b`, if that is a constant.
std::optional<std::int64_t> constant_difference(const Expr& a, const Expr& b);

}  // namespace sdfuse::core
