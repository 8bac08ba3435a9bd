#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/estimate/estimate.h"

namespace sdfuse::core::cuda {

/// How far a value is known without the program's data, from best to worst.
enum class Certainty : std::uint8_t {
  Exact,
  Guessed,    ///< Data decide a part that all lanes share.
  Ragged,     ///< It counts from a start that data give each lane.
  Scattered,  ///< Data decide it for each lane.
};

/// An integer or a condition in each lane of a warp. What data decide counts as 0.
struct Sampled {
  std::vector<std::int64_t> lanes = {0};  ///< A single one if all agree.
  Certainty certainty = Certainty::Guessed;

  static Sampled exactly(std::int64_t value) { return {{value}, Certainty::Exact}; }
  static Sampled of_lanes(std::vector<std::int64_t> lanes, Certainty certainty);

  bool is_exact() const { return certainty == Certainty::Exact; }
  bool varies() const { return lanes.size() > 1; }
  std::int64_t operator[](std::size_t lane) const { return lanes[varies() ? lane : 0]; }
};

/// The symbols, indices and scalars at one step of the host, or of one warp.
class SampledValues {
 public:
  Sampled of(const Expr& expr) const;
  void set(const std::string& name, Sampled value) { values_[name] = std::move(value); }
  /// Runs a statement, as far as it sets a scalar.
  void assign(const Tasklet& tasklet);
  /// For a body that may or may not have run: no scalar that it writes stays exact.
  void doubt_writes(const Body& body);
  /// `outside`, with the values that are exact and the same in all lanes.
  Estimate estimate(const Estimate& outside) const;

 private:
  Sampled of_load(const Expr& load) const;
  Sampled of_operation(const Expr& expr) const;

  std::unordered_map<std::string, Sampled> values_;
};

/// The length of Python's `range(begin, end, step)`.
std::int64_t range_length(std::int64_t begin, std::int64_t end, std::int64_t step);

}  // namespace sdfuse::core::cuda
