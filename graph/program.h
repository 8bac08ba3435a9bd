#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "graph/node.h"

namespace sdfuse::core {

/// Values of symbols, by name.
using Sizes = std::map<std::string, std::int64_t>;

/// A name is never declared where another of the same spelling is visible; sibling scopes may repeat one.
///
/// A valid program promises that executed accesses are in bounds, that the extents of arguments are not negative, and
/// that the I64 arithmetic of subscripts, bounds and conditions on indices does not overflow.
struct Program {
  std::string name;
  std::vector<std::string> symbols;
  std::vector<Expr> assumptions;  ///< Conditions on symbols that every call meets.
  std::vector<ContainerPtr> arguments;
  Body body;
};

}  // namespace sdfuse::core
