#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/solver/range.h"
#include "graph/program.h"

namespace sdfuse::core {

/// Conditions that all hold.
using Facts = std::vector<Expr>;

/// Answers questions on integers with ISL. A question is split into independent parts, and each part's answer is
/// remembered by its shape, without names, so most never reach ISL.
///
/// Equal expressions are taken to have equal values, loads included: callers remove loads of whatever may change.
/// When ISL gives up, the answer is the one that proves nothing.
class Solver {
 public:
  static constexpr unsigned long kDefaultBudget = 200'000;

  /// Every question also assumes the program's assumptions, and that no argument has a negative extent.
  explicit Solver(const Program& program, unsigned long budget = kDefaultBudget);
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;
  ~Solver();

  bool is_impossible(const Facts& facts);
  bool proves(Facts facts, const Expr& claim);
  /// The values that `value` takes where the facts hold.
  Range range(const Facts& facts, const Expr& value);

  /// Holds where some values of `variables` satisfy `facts`.
  struct Exists {
    std::vector<std::string> variables;
    Facts facts;
  };
  /// Whether at least one of the alternatives holds wherever the facts do.
  bool covers(const Facts& facts, const std::vector<Exists>& alternatives);

  /// Values of the variables that satisfy the facts.
  std::optional<Sizes> example(const Facts& facts);

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace sdfuse::core
