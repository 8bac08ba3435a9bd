#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "codegen/c/expressions.h"
#include "codegen/c/writer.h"

namespace sdfuse::core {

/// Computes the counts that a schedule has left to run time once, at the top of a function, and prints their names for
/// as long as it lives. They are long, and a compiler would not move their divisions out of a loop.
class NamedSizes {
 public:
  /// `sizes` are in terms of symbols.
  NamedSizes(const std::vector<Expr>& sizes, ExprPrinter& exprs, Writer& out);
  /// For the divisions and powers of an innermost loop: before it those that it does not change, and at the top of its
  /// body those that it repeats.
  enum class Where : std::uint8_t { Before, Inside };
  NamedSizes(const Loop& loop, Where where, Identifiers& identifiers, ExprPrinter& exprs, Writer& out);
  NamedSizes(const NamedSizes&) = delete;
  NamedSizes& operator=(const NamedSizes&) = delete;
  ~NamedSizes() { exprs_.set_override(std::move(outer_)); }

 private:
  /// Returns whether the size holds a division by a variable.
  bool define(const Expr& size, Writer& out);

  ExprPrinter& exprs_;
  ExprPrinter::Override outer_;
  std::unordered_map<Expr, std::string> names_;
};

}  // namespace sdfuse::core
