#include "io/lower/limits.h"

#include <algorithm>

#include "graph/error.h"
#include "graph/limits.h"

namespace sdfuse::core::lower {
namespace {

bool is_deeper_than(const Expr& expr, int depth) {
  if (expr.size() <= depth) return false;
  return depth == 0 ||
         std::ranges::any_of(expr.operands(), [&](const Expr& part) { return is_deeper_than(part, depth - 1); });
}

}  // namespace

void refuse(const std::string& construct) { throw Error(construct + " is not supported"); }

Operand within_limits(Operand value) {
  // Far below kMaxExprSize, since the import walks each expression many times, and a file has many.
  constexpr int kLargest = 50'000;
  for (const Expr* part : {&value.expr, &value.imaginary}) {
    if (!*part) continue;
    if (part->size() > kLargest) refuse("an expression of more than " + std::to_string(kLargest) + " operations");
    if (is_deeper_than(*part, kMaxExprDepth))
      refuse("an expression more than " + std::to_string(kMaxExprDepth) + " operations deep");
  }
  return value;
}

}  // namespace sdfuse::core::lower
