#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/program.h"
#include "runtime/arguments.h"

namespace sdfuse::core {

/// Stands in for the foreign code of a Call. A pointer arrives as a view of its container, a value as a scalar.
using HostFunction = std::function<void(std::vector<Array>& arguments)>;

struct InterpreterOptions {
  /// Runs the iterations of each map and the members of each pack in an order drawn from this seed, not ascending.
  std::optional<std::uint64_t> shuffle_seed;
  std::map<std::string, HostFunction> functions;
  /// Throws Error after this many loop iterations in all.
  std::optional<std::int64_t> iteration_limit;
  /// Throws FalseAssertion if a loop that is marked independent is not. It needs unique names.
  bool tests_independence = false;
};

/// What a run executed. Only names and operations that occurred have an entry.
struct Counts {
  std::map<std::string, std::int64_t> loads;   ///< Elements read, by container. A resolving write also reads.
  std::map<std::string, std::int64_t> stores;  ///< Elements written, by container.
  std::map<Op, std::int64_t> operations;       ///< Those of subscripts and bounds included.
};

/// The reference semantics of a valid program, scheduled or not. It checks the arguments, then updates them in place.
/// An access out of bounds throws Error with its place and indices. Fresh transients hold poison: NaN, or a large
/// integer. Transients with one slot and space share memory, which is poisoned only at the start.
Counts interpret(const Program& program, Arguments& arguments, const InterpreterOptions& options = {});

}  // namespace sdfuse::core
