#pragma once

#include <compare>
#include <string>
#include <vector>

#include "api/algorithms/storage.h"
#include "graph/program.h"

namespace sdfuse::core::arrays {

/// What a list of calls is without its sizes, scalars and addresses: all that decides its graph.
struct Structure {
  struct Operand {
    Type type = Type::F32;
    bool is_scratch = false;
    bool is_read_first = false;  ///< The calls need the values that it has before them.
    bool is_written = false;
    int length = 0;  ///< The same for arrays that some call requires to be equally long: the first one's number.

    auto operator<=>(const Operand&) const = default;
  };
  struct Step {
    Function function = Function::Copy;
    std::vector<int> operands;
    std::vector<Type> scalars;
    int folding = 0;  ///< The same for axis reductions that cut one length in one way: the first one's number.

    auto operator<=>(const Step&) const = default;
  };

  std::vector<Operand> operands;  ///< In the order of first use.
  std::vector<Step> steps;

  bool has_folding() const;
  auto operator<=>(const Structure&) const = default;
};

/// The symbols of a length, and of the three extents of a folding.
std::string length_symbol(int length);
struct FoldingSymbols {
  explicit FoldingSymbols(int folding);

  std::string outer;
  std::string axis;
  std::string inner;
};

/// Calls, taken apart into their structure and the rest.
struct Submission {
  explicit Submission(const std::vector<Request>& requests);

  Structure structure;
  std::vector<Storage*> arrays;  ///< One for each operand.
  std::vector<Value> scalars;    ///< Those of all steps, in order.
  Sizes sizes;
  bool folds_rows = false;  ///< There are axis reductions, and `inner` is 1 in all of them.
};

}  // namespace sdfuse::core::arrays
