#include "codegen/c/named_sizes.h"

#include <fmt/core.h>

namespace sdfuse::core {

NamedSizes::NamedSizes(const std::vector<Expr>& sizes, ExprPrinter& exprs, Writer& out)
    : exprs_(exprs), outer_(exprs.current_override()) {
  exprs.set_override([this](const Expr& expr) -> std::optional<std::string> {
    if (const auto found = names_.find(expr); found != names_.end()) return found->second;
    return outer_ ? outer_(expr) : std::nullopt;
  });
  for (const Expr& size : sizes) define(size, out);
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
