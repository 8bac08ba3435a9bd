#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "passes/context.h"

namespace sdfuse::core {

/// In one dimension, all subscripts of an array are `base + offset` for constant offsets, and `base` moves by one with
/// a loop's index. So each element is used by at most depth() successive iterations.
struct Window {
  std::size_t dim = 0;
  Expr base;
  int direction = 1;  ///< How `base` changes from one iteration to the next.
  std::int64_t low = 0;
  std::int64_t high = 0;
  /// The offset of each subscript, where guards or the loop's bounds make it constant without its looking so.
  std::vector<std::pair<Expr, std::int64_t>> pinned;

  std::int64_t depth() const { return high - low + 1; }
  /// How many iterations ago the element at this offset entered the window.
  std::int64_t age(std::int64_t offset) const { return direction > 0 ? high - offset : offset - low; }
  std::int64_t offset_of(const Expr& subscript) const;
  /// Widens the window to hold `subscript` at `offset`. False if that subscript already has another.
  bool pin(const Expr& subscript, std::int64_t offset);
};

/// The window of `sites` along `dim`. They come from the summary of the loop `node`.
std::optional<Window> find_window(const NodePtr& node, std::span<const Site* const> sites, std::size_t dim,
                                  const Place& place, PassContext& context);

/// One scalar per age, named after the array. The one of age 0 is the newest.
std::vector<Expr> make_carries(const Container& array, std::int64_t depth, NameSupply& names);
/// Makes each carry one iteration older.
std::vector<NodePtr> rotation(const Origin& origin, const std::vector<Expr>& carries);

std::vector<Expr> without(const std::vector<Expr>& subscripts, const std::vector<std::size_t>& dims);

ContainerPtr without_dimensions(const Container& array, const std::vector<std::size_t>& dims, std::string name);

}  // namespace sdfuse::core
