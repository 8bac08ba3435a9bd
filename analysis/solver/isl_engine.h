#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "analysis/solver/presburger.h"
#include "analysis/solver/range.h"

struct isl_ctx;

namespace sdfuse::core {

/// Decides clauses with ISL, each question within a budget of operations. Unknowns are numbered from 0 to `unknowns`.
class IslEngine {
 public:
  explicit IslEngine(unsigned long budget);

  /// The points that satisfy `clause` for some values of the unknowns in `hidden`.
  struct Projection {
    Clause clause;
    std::vector<int> hidden;
  };

  /// The range of one unknown, or without one just whether the set is empty.
  Range range(const Clause& set, int unknowns, std::optional<int> objective);
  /// False also when unknown.
  bool is_subset(const Clause& set, int unknowns, std::span<const Projection> pieces);
  /// One point of the set, with small non-negative coordinates if there is such a point.
  std::optional<std::vector<std::int64_t>> sample(const Clause& set, int unknowns);

 private:
  std::unique_ptr<isl_ctx, void (*)(isl_ctx*)> context_;
};

}  // namespace sdfuse::core
