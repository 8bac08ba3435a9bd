#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "analysis/bounds/numeric.h"
#include "codegen/cuda/host_values.h"
#include "passes/schedule/cuda/indices.h"

namespace sdfuse::core::cuda {

/// Prints the index arithmetic of one kernel.
class IndexPrinter {
 public:
  enum class Width : std::uint8_t {
    Narrow,  ///< 32 bits are proved to be enough.
    Chosen,  ///< The kernel holds its code for both widths, and the host says which to run.
    Wide,
  };

  /// Without `may_choose`, the width is fixed.
  IndexPrinter(const Node& kernel, const Bounds& bounds, bool may_choose, const Identifiers& names, ExprPrinter& exprs,
               HostValues& host, SupportLibrary& support);

  const KernelIndices& indices() const { return indices_; }
  Width width() const { return width_; }
  /// The C type of what is bounded.
  std::string_view type() const;
  std::string_view type_of(const Loop& loop) const;
  bool is_named(const Expr& value) const { return named_.contains(value); }

  /// For ExprPrinter::Override.
  std::optional<std::string> print(const Expr& expr);
  /// `number / count` in unsigned arithmetic, for a count of blocks.
  std::string quotient(const std::string& number, const Expr& count);

 private:
  std::string print_access(const Expr& load);
  std::optional<std::string> print_division(const Expr& division);
  std::string call(Helper helper, const Expr& operation);

  KernelIndices indices_;
  Width width_ = Width::Wide;
  const Identifiers& names_;
  ExprPrinter& exprs_;
  SupportLibrary& support_;
  std::unordered_map<Expr, std::string> named_;
  std::unordered_map<Expr, std::string> inverses_;
};

}  // namespace sdfuse::core::cuda
