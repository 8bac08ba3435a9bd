#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "graph/program.h"

namespace sdfuse::core {

/// What a schedule may add to the workspace, from the transients of the program as it was written. In all it stays
/// within four times their size, and a fixed amount for each thread.
class MemoryBudget {
 public:
  explicit MemoryBudget(const Program& source);

  /// How many workers, at least one, may each have private arrays of this size. `allowance` bytes of each are free,
  /// and so are `spare` more in all.
  Expr workers_for(const Expr& bytes, std::int64_t allowance, std::int64_t spare) const;
  /// The bytes of the transients outside maps.
  const Expr& shared_bytes() const { return shared_bytes_; }
  /// The elements that all partial results of reductions into arrays may have together.
  Expr partial_elements() const;
  /// Whether iterations of a map update one element of the container, so that -O0 has partial results for it too.
  bool is_reduced(const Container& container) const { return reduced_.contains(container.name); }

 private:
  Expr shared_bytes_;
  Expr private_bytes_;
  std::set<std::string> reduced_;
};

/// The sum of the arrays' sizes, without padding.
Expr bytes_of_arrays(const std::vector<ContainerPtr>& containers);

}  // namespace sdfuse::core
