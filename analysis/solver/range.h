#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace sdfuse::core {

/// What is known of the values that an integer takes. The default knows nothing.
struct Range {
  bool empty = false;
  std::optional<std::int64_t> low;
  std::optional<std::int64_t> high;
  bool gave_up = false;  ///< ISL failed or ran out of its budget.

  static Range none() { return {.empty = true}; }
  static Range exactly(std::int64_t value) { return {.low = value, .high = value}; }

  std::optional<std::int64_t> single() const { return !empty && low == high ? low : std::nullopt; }

  Range negated() const {
    Range result{.empty = empty, .gave_up = gave_up};
    if (high) result.low = -*high;
    if (low) result.high = -*low;
    return result;
  }

  /// The smallest range that holds both.
  Range hull(const Range& other) const {
    if (empty || other.empty) return empty ? other : *this;
    Range result{.gave_up = gave_up || other.gave_up};
    if (low && other.low) result.low = std::min(*low, *other.low);
    if (high && other.high) result.high = std::max(*high, *other.high);
    return result;
  }
};

}  // namespace sdfuse::core
