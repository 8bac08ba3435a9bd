#pragma once

#include <deque>
#include <vector>

#include "api/algorithms/tier.h"

namespace sdfuse::core::arrays {

/// The state of a Context, which its arrays share: the open scopes, and the targets in the order of preference.
class Engine {
 public:
  explicit Engine(const algorithms::Settings& settings);

  /// Runs the call, or inside a scope records it.
  void call(Request request);

  bool is_recording() const { return !scope_starts_.empty(); }
  void begin();
  algorithms::Plan submit();
  void discard();
  void discard_all() noexcept;

 private:
  std::size_t close_scope();
  void check_overlaps(const Request& request) const;
  /// Fills in `report` unless that is null.
  void run(const std::vector<Request>& requests, algorithms::Plan* report);

  std::deque<Tier> tiers_;
  std::vector<Request> recorded_;
  std::vector<std::size_t> scope_starts_;  ///< For each open scope, how many calls were recorded before it.
};

}  // namespace sdfuse::core::arrays
