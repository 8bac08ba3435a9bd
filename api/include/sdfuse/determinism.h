#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sdfuse/program.h"

#pragma GCC visibility push(default)
namespace sdfuse {

/// An operation whose bits may differ between targets, or between runs.
struct Variation {
  std::string operation;     ///< As the text form writes it, such as `exp` or `+=`; or a foreign function's name.
  std::optional<Type> type;  ///< Absent for a foreign function.
  /// A fixed word: `library` (a math function), `order` (of a sum or product), `contraction` or `foreign`.
  std::string kind;
  /// For `library`: how far apart two targets' results for one argument may lie, in units in the last place.
  std::optional<int> ulps;
  std::string bound;                ///< For people.
  std::int64_t count = 0;           ///< Occurrences in the graph.
  std::vector<std::string> places;  ///< Where they are, as `file:line:column` or `#node`.
};

/// A program without variations gives the same bits on every target and for any number of threads, except in the sign
/// and payload of a NaN and in the conversion of a float that no integer can hold.
struct Determinism {
  std::vector<Variation> variations;
};

/// It covers all targets, so of the options only `fp` and `defines` matter.
Determinism determinism(const Program& program, const Options& options = {});

std::string to_text(const Determinism& report);
std::string to_json(const Determinism& report);

}  // namespace sdfuse
#pragma GCC visibility pop
