#pragma once

#include <set>
#include <string>
#include <utility>

#include "codegen/c/expressions.h"
#include "codegen/c/writer.h"
#include "graph/node.h"
#include "passes/options.h"

namespace sdfuse::core {

/// Prints calls of math functions for the CPU, and declares them.
///
/// The C library's vector forms round otherwise than its scalar ones. Which iterations of a loop a compiler gives to
/// which form depends on addresses and on the number of threads, so each call in the source has one routine for all.
class CpuMath {
 public:
  explicit CpuMath(FpMode mode) : mode_(mode) {}

  /// Tells of the innermost loop around the calls that follow; null if it holds other loops, or there is none.
  void set_loop(const Loop* loop);
  std::string print_call(const Expr& call, ExprPrinter& exprs);
  /// A power that a few operations give as closely as the library does, or nothing.
  Expr as_arithmetic(const Expr& call) const;
  /// The function that takes whole registers, or nothing if each lane must make the call.
  std::string on_vectors(const Expr& call);
  /// Declares what has been called, and the exact functions that `exprs` has used.
  void declare(const ExprPrinter& exprs, Writer& out) const;

 private:
  FpMode mode_;
  bool takes_vector_forms_ = false;
  std::set<std::pair<Op, Type>> scalar_;
  std::set<std::pair<Op, Type>> vector_;
  std::set<std::pair<Op, Type>> on_registers_;
};

}  // namespace sdfuse::core
