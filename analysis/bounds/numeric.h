#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "graph/program.h"

namespace sdfuse::core {

/// How large a program's integers can be, from their types, the assumptions, and the fact that arrays fit in memory.
/// Where two loops or transients share a name, the answer holds for both.
class Bounds {
 public:
  /// A long double holds every 64-bit integer exactly.
  struct Limits {
    long double low = 0;
    long double high = 0;
    bool wraps = false;  ///< The sums and products at the top of the expression may leave 64 bits.
  };

  explicit Bounds(const Program& program);
  /// Takes the indices and transients from this body instead.
  void survey(const Body& body);

  Limits of(const Expr& expr) const { return limits_of(expr, false); }
  /// Whether an I64 expression, as a bound or a subscript, stays far below kIndexLimit. Products of sizes do there.
  bool is_moderate(const Expr& expr) const;
  /// The same for a loop's index, in the iterations that run.
  bool has_moderate_index(const Loop& loop) const;
  bool is_symbol(const std::string& name) const { return symbols_.contains(name); }

 private:
  using LimitsByName = std::unordered_map<std::string, Limits>;
  using Names = std::unordered_set<std::string>;

  Limits limits_of(const Expr& expr, bool is_index) const;
  Limits leaf_limits(const Expr& leaf) const;
  Limits index_limits(const Loop& loop) const;
  bool subscripts_array(const Body& body, Names& copies) const;
  bool subscripts_array(const Expr& expr, const Names& copies) const;
  bool moves_with(const Expr& expr, const Names& copies) const;
  bool learn(const Body& body, bool may_grow);

  LimitsByName symbols_;
  LimitsByName indices_;
  LimitsByName transients_;
  bool knows_transients_ = true;
};

}  // namespace sdfuse::core
