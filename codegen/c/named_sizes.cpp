#include "codegen/c/named_sizes.h"

#include <fmt/core.h>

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

NamedSizes::NamedSizes(const Loop& loop, Identifiers& identifiers, ExprPrinter& exprs, Writer& out)
    : NamedSizes({}, exprs, out) {
  for_each_node(loop.body, [&](const Node& node) {
    for_each_expr(node, [&](const Expr& expr, Use) { define_invariants(expr, loop, identifiers, out); });
  });
}

void NamedSizes::define_invariants(const Expr& expr, const Loop& loop, Identifiers& identifiers, Writer& out) {
  if (expr.operands().empty() || names_.contains(expr) || (!expr.has_load() && outer_ && outer_(expr))) return;
  for (const Expr& operand : expr.operands()) define_invariants(operand, loop, identifiers, out);
  const bool is_slow = (expr.is(Op::FloorDiv) || expr.is(Op::Mod) || expr.is(Op::PowInt)) && expr.type() == Type::I64 &&
                       !expr.operand(1).is(Op::Constant);
  if (!is_slow || expr.has_load() || mentions(expr, loop.index)) return;
  std::string name = identifiers.fresh("invariant");
  out.line(fmt::format("[[maybe_unused]] const int64_t {} = {};", name, exprs_.value(expr)));
  names_.emplace(expr, std::move(name));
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
