#pragma once

#include <cstdint>
#include <string>

#include "tests/fuzz/scope.h"

// Integers at the ends of 64 bits. Each role has a scalar input, and a symbol of the same name in capitals.
namespace sdfuse::core::fuzz {

enum class Extreme : std::uint8_t {
  Least,  ///< Below every index: no lower limit.
  Most,   ///< Above every index: no upper limit.
  Cut,    ///< Anything.
  Far,    ///< Near an end, with room for any index to be added.
};

struct ExtremeInput {
  Extreme role;
  const char* scalar;
  const char* symbol;
};
inline constexpr ExtremeInput kExtremeInputs[] = {{Extreme::Least, "least", "LEAST"},
                                                  {Extreme::Most, "most", "MOST"},
                                                  {Extreme::Cut, "cut", "CUT"},
                                                  {Extreme::Far, "far", "FAR"}};

std::int64_t extreme_value(Dice& dice, Extreme role);
/// The role's scalar, its symbol, or one of its values.
std::string extreme_text(Dice& dice, Extreme role);
/// A test of an index that may go either way. Only arithmetic on data overflows in it.
std::string extreme_condition(Dice& dice, const std::string& index);
/// A small I64 that is made of an index by arithmetic that wraps.
std::string extreme_hash(Dice& dice, const std::string& index);

}  // namespace sdfuse::core::fuzz
