#include "codegen/c/named_sizes.h"

#include <fmt/core.h>

#include "analysis/effects.h"
#include "graph/algebra.h"
#include "graph/traverse.h"

namespace sdfuse::core {

NamedSizes::NamedSizes(const std::vector<Expr>& sizes, ExprPrinter& exprs, Writer& out)
    : exprs_(exprs), outer_(exprs.current_override()) {
  exprs.set_override([this](const Expr& expr) -> std::optional<std::string> {
    if (const auto found = names_.find(expr); found != names_.end()) return found->second;
    return outer_ ? outer_(expr) : std::nullopt;
  });
  for (const Expr& size : sizes) define(size, out);
}

NamedSizes::NamedSizes(const Loop& loop, Where where, Identifiers& identifiers, ExprPrinter& exprs, Writer& out)
    : NamedSizes({}, exprs, out) {
  const Effects effects(make_node({}, loop));
  std::vector<Expr> slow;  // Operands first.
  std::unordered_map<Expr, int> uses;
  const auto collect = [&](const auto& self, const Expr& expr) -> void {
    const bool is_slow = (expr.is(Op::FloorDiv) || expr.is(Op::Mod) || expr.is(Op::PowInt)) &&
                         expr.type() == Type::I64 && !expr.operand(1).is(Op::Constant) && !has_array_load(expr) &&
                         !effects.changes(expr);
    if (is_slow && ((outer_ && outer_(expr)) || uses[expr]++ > 0)) return;
    for (const Expr& operand : expr.operands()) self(self, operand);
    if (is_slow) slow.push_back(expr);
  };
  for_each_node(loop.body,
                [&](const Node& node) { for_each_expr(node, [&](const Expr& expr, Use) { collect(collect, expr); }); });
  for (const Expr& expr : slow) {
    if (where == Where::Before ? mentions(expr, loop.index) : uses[expr] < 2) continue;
    std::string name = identifiers.fresh(where == Where::Before ? "invariant" : "shared");
    out.line(fmt::format("[[maybe_unused]] const int64_t {} = {};", name, exprs_.value(expr)));
    names_.emplace(expr, std::move(name));
  }
}

bool NamedSizes::define(const Expr& size, Writer& out) {
  if (names_.contains(size)) return true;
  bool divides = size.is(Op::FloorDiv) && !size.operand(1).is(Op::Constant);
  for (const Expr& operand : size.operands()) divides = define(operand, out) || divides;
  if (divides && (size.is(Op::Min) || size.is(Op::Max))) {
    std::string name = fmt::format("sdf_size{}", names_.size());
    out.line(fmt::format("[[maybe_unused]] const int64_t {} = {};", name, exprs_.index(size)));
    names_.emplace(size, std::move(name));
  }
  return divides;
}

}  // namespace sdfuse::core
