#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "graph/node.h"

namespace sdfuse::core {

/// Values of symbols, by name.
using Sizes = std::map<std::string, std::int64_t>;

/// C++ that a program carries. Nothing here reads it.
struct ForeignSource {
  std::vector<std::string> functions;  ///< Those that it defines for Call nodes. The host defines the others.
  std::vector<std::string> lines;

  bool empty() const { return lines.empty(); }
  bool defines(const std::string& function) const;
  std::string text() const;
};

/// A name is never declared where another of the same spelling is visible; sibling scopes may repeat one.
///
/// A valid program promises that executed accesses are in bounds, that the extents of arguments are not negative, and
/// that I64 arithmetic does not overflow in subscripts and bounds, nor where it has only symbols, indices and constants
/// below 2^31 and no shift or power.
struct Program {
  std::string name;
  std::vector<std::string> symbols;
  std::vector<Expr> assumptions;  ///< Conditions on symbols that every call meets.
  std::vector<ContainerPtr> arguments;
  Body body;
  ForeignSource foreign;
};

}  // namespace sdfuse::core
