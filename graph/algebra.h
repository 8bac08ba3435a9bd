#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/expr.h"

// Building and rewriting expressions, with simplification. No rule here changes a bit of any result.
namespace sdfuse::core {

/// Like Expr::make, but folds constants and brings I64 arithmetic into one canonical form.
Expr fold(Op op, std::vector<Expr> operands);
Expr converted(Type type, const Expr& operand);
/// Refolds the whole expression.
Expr simplify(const Expr& expr);

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator+(const Expr& a, std::int64_t b);
Expr operator-(const Expr& a, std::int64_t b);
Expr operator*(const Expr& a, std::int64_t b);
Expr floor_div(const Expr& a, std::int64_t b);
Expr ceil_div(const Expr& a, std::int64_t b);  ///< For b > 0.
Expr floor_mod(const Expr& a, std::int64_t b);
Expr minimum(const Expr& a, const Expr& b);
Expr maximum(const Expr& a, const Expr& b);

Expr equal(const Expr& a, const Expr& b);
Expr less(const Expr& a, const Expr& b);
Expr at_most(const Expr& a, const Expr& b);
Expr greater(const Expr& a, const Expr& b);
Expr at_least(const Expr& a, const Expr& b);
Expr both(const Expr& a, const Expr& b);
Expr either(const Expr& a, const Expr& b);
Expr negation(const Expr& condition);
Expr select(const Expr& condition, const Expr& then, const Expr& otherwise);

/// The operands of a chain of `op`, left to right: the conjuncts for And.
std::vector<Expr> flatten(Op op, const Expr& expr);

/// Calls `visit` on every subexpression, parents first.
void for_each_part(const Expr& expr, const std::function<void(const Expr&)>& visit);
bool any_part(const Expr& expr, const std::function<bool(const Expr&)>& test);
/// Whether a variable or container of this name occurs.
bool mentions(const Expr& expr, const std::string& name);
bool has_array_load(const Expr& expr);
/// Whether evaluating `expr` surely evaluates `part`.
bool always_evaluates(const Expr& expr, const Expr& part);

using ExprRewrite = std::function<Expr(const Expr&)>;
/// Applies `rewrite` to each operand and refolds if one changed.
Expr map_operands(const Expr& expr, const ExprRewrite& rewrite);
/// Applies `rewrite` to every subexpression, operands first, refolding what changed.
Expr transform(const Expr& expr, const ExprRewrite& rewrite);

using Substitution = std::map<std::string, Expr>;
/// Replaces variables, all at once.
Expr substitute(const Expr& expr, const Substitution& values);
/// The value of an integer or bool expression, if `variables` decide it.
std::optional<std::int64_t> evaluate(const Expr& expr, const std::map<std::string, std::int64_t>& variables);

}  // namespace sdfuse::core
