#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/node.h"

namespace sdfuse::core::cuda {

/// A Load's offset in elements, in a form whose partial results are all within the array's span.
Expr nested_offset(const Expr& load);
/// Whether an integer that the host knows is long enough to be computed there, under a name.
bool deserves_name(const Expr& value);

/// The index arithmetic of one kernel: which parts the host computes, and when 32 bits are enough for the rest.
class KernelIndices {
 public:
  struct Named {
    Expr value;
    std::string role;  ///< What to call it.
  };
  /// The magnitude of `weight` times all factors, which the host knows, must be below 2^31.
  struct Limit {
    std::vector<Expr> factors;
    double weight = 1;
  };

  explicit KernelIndices(const Node& kernel);

  /// The longest parts that are the same in all threads.
  const std::vector<Named>& values() const { return values_; }
  /// What the kernel divides by, as far as the host knows it and it is no constant.
  const std::vector<Named>& divisors() const { return divisors_; }
  /// The symbols, indices and scalars of the host that take part as they are.
  const std::set<std::string>& leaves() const { return leaves_; }

  /// Whether 32 bits are ever enough. They are if all limits hold and all divisors are positive.
  bool can_be_narrow() const { return can_be_narrow_; }
  const std::vector<Limit>& limits() const { return limits_; }
  /// Whether the limits cover this expression or loop index. All others keep 64 bits.
  bool is_bounded(const Expr& expr) const { return bounded_.contains(expr); }
  /// Whether there are products or quotients, which take several times the instructions in 64 bits.
  bool multiplies() const { return multiplies_; }

 private:
  using Monomial = std::map<std::size_t, int>;   ///< The exponents of some of `factors_`.
  using Magnitude = std::map<Monomial, double>;  ///< A sum of those that the absolute value never exceeds.

  void visit(const Node& node);
  void visit_loop(const Loop& loop);
  void visit_access(const Expr& load);
  void scan(const Expr& value);
  std::string role_beside(const Expr& partner, const std::string& role) const;
  bool is_on_host(const Expr& expr) const;

  std::optional<Magnitude> bound(const Expr& index, const std::string& role);
  Magnitude bound_on_host(const Expr& value, const std::string& role);
  std::optional<Magnitude> bound_operation(const Expr& index, const std::string& role);
  std::optional<Magnitude> bound_division(const Expr& division);
  Magnitude power_of(const Expr& factor, int exponent = 1);
  void require(const Magnitude& magnitude);

  std::unordered_map<std::string, std::optional<Magnitude>> indices_;
  std::unordered_set<Expr> bounded_;
  std::vector<Expr> factors_;
  std::vector<Named> values_;
  std::vector<Named> divisors_;
  std::set<std::string> leaves_;
  std::vector<Limit> limits_;
  bool can_be_narrow_ = true;
  bool multiplies_ = false;
};

}  // namespace sdfuse::core::cuda
