#include "graph/tally.h"

#include <fmt/core.h>

#include "graph/error.h"
#include "graph/limits.h"

namespace sdfuse::core {

void Tally::add_node() {
  if (++nodes_ > kMaxNodes) throw Error(fmt::format("the program has more than {} nodes and declarations", kMaxNodes));
}

void Tally::add(const Expr& expr) {
  if (expr.size() > kMaxExprSize) throw Error(fmt::format("an expression has more than {} operations", kMaxExprSize));
  operations_ += expr.size();
  if (operations_ > kMaxOperations) throw Error(fmt::format("the program has more than {} operations", kMaxOperations));
}

}  // namespace sdfuse::core
