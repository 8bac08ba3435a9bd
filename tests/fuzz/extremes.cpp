#include "tests/fuzz/extremes.h"

#include <fmt/core.h>

#include <limits>

namespace sdfuse::core::fuzz {
namespace {

constexpr std::int64_t kHighest = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t kLowest = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kRoom = 200;

}  // namespace

std::int64_t extreme_value(Dice& dice, Extreme role) {
  switch (role) {
    case Extreme::Least: return dice.one_of<std::int64_t>({kLowest, kLowest, kLowest + 1, kLowest / 2, -kRoom});
    case Extreme::Most: return dice.one_of<std::int64_t>({kHighest, kHighest, kHighest - 1, kHighest / 2, kRoom});
    case Extreme::Cut: return dice.one_of<std::int64_t>({kLowest, kLowest + 1, kHighest, kHighest, kHighest - 1, 2, 4});
    case Extreme::Far: return dice.one_of<std::int64_t>({kHighest - kRoom, kLowest + kRoom, 3});
  }
  return 0;
}

std::string extreme_text(Dice& dice, Extreme role) {
  const ExtremeInput& input = kExtremeInputs[static_cast<int>(role)];
  if (dice.chance(0.8)) return dice.chance(0.5) ? input.scalar : input.symbol;
  const std::int64_t value = extreme_value(dice, role);
  return value == kLowest ? fmt::format("({} - 1)", value + 1) : fmt::format("({})", value);
}

std::string extreme_condition(Dice& dice, const std::string& index) {
  const char* comparison = dice.one_of({"<", "<=", ">", ">=", "<=", ">=", "==", "!="});
  const int offset = dice.between(-1, 1);
  switch (dice.between(0, 5)) {
    case 0: return fmt::format("({} {} {})", index, comparison, plus("cut", offset));
    case 1: return fmt::format("(cut + {} {} {})", index, comparison, dice.one_of({"cut", "0", "most"}));
    default: return fmt::format("({} {} {})", plus(index, offset), comparison, extreme_text(dice, Extreme::Cut));
  }
}

std::string extreme_hash(Dice& dice, const std::string& index) {
  const std::string cut = extreme_text(dice, Extreme::Cut);
  switch (dice.between(0, 2)) {
    case 0: return fmt::format("(3 * {0} * {0} * {1} % 3)", index, cut);
    case 1: return fmt::format("((6 * {0} * {0} * {1} + 2) // 2 % 5)", index, cut);
    default: return fmt::format("(min({0} * {0} * {1}, {0} * {0} * {1} + 1) % 7)", index, cut);
  }
}

}  // namespace sdfuse::core::fuzz
