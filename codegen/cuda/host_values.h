#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "codegen/c/expressions.h"
#include "codegen/c/writer.h"
#include "codegen/cuda/support.h"

namespace sdfuse::core::cuda {

/// The integers that the host computes for its launches. Each has one name in the whole source, and the host's
/// expressions are printed with the names that are in scope, for as long as this object lives.
class HostValues {
 public:
  struct Needs {
    std::vector<Expr> values;
    std::vector<Expr> divisors;  ///< Their inverses.
  };

  HostValues(const Program& program, Identifiers& names, ExprPrinter& exprs, SupportLibrary& support);
  HostValues(const HostValues&) = delete;
  HostValues& operator=(const HostValues&) = delete;
  ~HostValues() { exprs_.set_override(std::move(outer_)); }

  /// The first role that a value is asked for in gives it its name.
  const std::string& name_of(const Expr& value, const std::string& role);
  const std::string& inverse_of(const Expr& divisor);

  /// Defines those that depend on symbols alone, for the rest of the entry.
  void define_sizes(const Needs& needs, Writer& out);
  /// Whether any is left, which then depends on the host's indices or scalars.
  bool lacks(const Needs& needs) const;
  /// Defines those, until end_scope().
  void define_locally(const Needs& needs, Writer& out);
  void end_scope() { local_ = {}; }

 private:
  struct Defined {
    std::unordered_set<Expr> values;
    std::unordered_set<Expr> divisors;
  };

  bool is_defined(const Expr& value) const { return sizes_.values.contains(value) || local_.values.contains(value); }
  void define(const Expr& value, bool is_local, Writer& out);
  void define_parts(const Expr& value, bool is_local, Writer& out);
  void define_all(const Needs& needs, bool is_local, Writer& out);

  const Program& program_;
  Identifiers& identifiers_;
  ExprPrinter& exprs_;
  SupportLibrary& support_;
  ExprPrinter::Override outer_;
  std::unordered_map<Expr, std::string> names_;
  std::unordered_map<Expr, std::string> inverses_;
  Defined sizes_;
  Defined local_;
};

}  // namespace sdfuse::core::cuda
