#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/program.h"

namespace sdfuse::core {

/// The likely values of a program's integers at one place in it, and the trips and work that follow from them.
/// Estimates steer choices and never decide what is legal. A copy is cheap.
class Estimate {
 public:
  /// The value of a size that has no hint.
  static constexpr std::int64_t kDefaultSize = 1024;
  /// The trips of a while, and of a loop between bounds that data give each row, as in a sparse matrix.
  static constexpr std::int64_t kRaggedTrips = 16;

  /// Outside all loops. A symbol without a hint is kDefaultSize, or less if it is where ranges start.
  Estimate(const Program& program, const Sizes& hints);

  /// Whether both give this program's symbols the same values and its loops the same trips.
  bool agrees_with(const Estimate& other, const Program& program) const;

  /// In the middle iteration of a loop.
  Estimate inside(const Loop& loop) const;
  /// With likely values for further indices or scalars.
  Estimate with(const Sizes& values) const;

  /// Of an integer or a condition; nothing if data decide it, or an index that has not been entered. An index is taken
  /// to differ from whatever it is tested against.
  std::optional<std::int64_t> value(const Expr& expr) const;
  /// Of a size, at least 1. What is unknown in it counts as kDefaultSize, or as 0 where it is subtracted.
  double extent(const Expr& size) const;
  /// At least 1.
  std::int64_t trips(const Loop& loop) const;
  double points(const std::vector<Loop>& loops) const;
  double bytes(const Container& container) const;

  using Price = std::function<double(const Node&)>;
  /// The sum of each node's own price over all its executions. Both arms of a branch count.
  double total(const Node& node, const Price& price) const;
  double total(const Body& body, const Price& price) const;

 private:
  struct Givens;
  struct Known;
  /// The value that stands in for an unknown, and the one for an unknown that is subtracted.
  struct Guess {
    std::optional<double> added;
    std::optional<double> subtracted;
  };

  const Known* find(const std::string& name) const;
  std::optional<double> evaluate(const Expr& expr, const Guess& guess) const;
  std::optional<double> evaluate_choice(const Expr& expr, const Guess& guess) const;

  std::shared_ptr<const Givens> givens_;
  std::shared_ptr<const Known> known_;
};

}  // namespace sdfuse::core
