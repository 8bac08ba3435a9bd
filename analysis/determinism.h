#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/program.h"

// Where a graph leaves the bits of a result to the target.
namespace sdfuse::core {

enum class Freedom : std::uint8_t {
  Library,      ///< Each target has its own math functions.
  Order,        ///< The terms of a float sum or product may be grouped in any way.
  Contraction,  ///< An addition may take a product that was not rounded.
  Foreign,      ///< An opaque call.
};

struct Liberty {
  Freedom freedom = Freedom::Library;
  Op op = Op::Add;
  std::string spelling;
  std::optional<Type> type;
  std::vector<Origin> occurrences;
};

/// In the order of first occurrence. `is_fast` says that contraction and reassociation are allowed.
std::vector<Liberty> find_liberties(const Program& program, bool is_fast);

/// How far a math function may be from the correctly rounded result, in units in the last place. The libraries' makers
/// found these by testing, and do not guarantee them.
struct LibraryError {
  int cuda = 0;
  int glibc = 0;
  int glibc_vector = 0;
};
LibraryError library_error(Op function, Type type);
/// Whether glibc has a vector form of a math function.
bool has_vector_form(Op function);

}  // namespace sdfuse::core
