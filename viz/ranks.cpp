#include "viz/ranks.h"

#include <algorithm>
#include <limits>
#include <map>

namespace sdfuse::core::viz {
namespace {

constexpr int kRowWidth = 720;
constexpr int kRanksPerLevel = 4;  // Steps, labels, access nodes, labels.

/// Puts the steps on levels. An access node then hangs below its writer, or above its first reader.
class Leveller {
 public:
  Leveller(const Sheet& sheet, const std::vector<int>& widths)
      : sheet_(sheet),
        widths_(widths),
        earlier_(widths.size()),
        later_(widths.size()),
        writers_(widths.size()),
        levels_(widths.size()) {
    for (const Edge& edge : sheet.edges) {
      if (!is_step(edge.to)) writers_[edge.to] = edge.from;
      const std::optional<std::size_t> from = is_step(edge.from) ? edge.from : writers_[edge.from];
      if (!is_step(edge.to) || !from) continue;
      earlier_[edge.to].push_back(*from);
      later_[*from].push_back(edge.to);
    }
  }

  std::vector<int> ranks() && {
    for (std::size_t box = 0; box < levels_.size(); ++box) {
      if (is_step(box)) place_early(box);
    }
    for (std::size_t box = levels_.size(); box-- > 0;) {
      if (later_[box].size() > earlier_[box].size()) sink(box);
    }
    std::vector<int> ranks(levels_.size(), std::numeric_limits<int>::max());
    for (std::size_t box = 0; box < ranks.size(); ++box) {
      if (is_step(box)) ranks[box] = kRanksPerLevel * levels_[box];
      if (writers_[box]) ranks[box] = ranks[*writers_[box]] + 2;
    }
    for (const Edge& edge : sheet_.edges) ranks[edge.from] = std::min(ranks[edge.from], ranks[edge.to] - 2);
    return ranks;
  }

 private:
  bool is_step(std::size_t box) const { return !is_access(sheet_.boxes[box].shape); }

  // Open scopes may be much wider than a row, and any two may stand side by side.
  int width_of(std::size_t step) const { return std::min(widths_[step], kRowWidth / 2); }
  bool has_room(int level, std::size_t step) { return filled_[level] + width_of(step) <= kRowWidth; }

  void put(std::size_t step, int level) {
    levels_[step] = level;
    filled_[level] += width_of(step);
  }

  void place_early(std::size_t step) {
    int level = 0;
    for (const std::size_t other : earlier_[step]) level = std::max(level, levels_[other] + 1);
    while (!has_room(level, step)) ++level;
    put(step, level);
  }

  // Shortens the edges that leave it.
  void sink(std::size_t step) {
    int level =
        levels_[*std::ranges::min_element(later_[step], {}, [&](std::size_t other) { return levels_[other]; })] - 1;
    filled_[levels_[step]] -= width_of(step);
    while (!has_room(level, step)) --level;
    put(step, level);
  }

  const Sheet& sheet_;
  const std::vector<int>& widths_;
  std::vector<std::vector<std::size_t>> earlier_;  // For each step, the steps that it follows.
  std::vector<std::vector<std::size_t>> later_;
  std::vector<std::optional<std::size_t>> writers_;  // Of each access node.
  std::vector<int> levels_;
  std::map<int, int> filled_;  // The width in use on each level.
};

}  // namespace

std::vector<int> assign_ranks(const Sheet& sheet, const std::vector<int>& widths) {
  return Leveller(sheet, widths).ranks();
}

}  // namespace sdfuse::core::viz
