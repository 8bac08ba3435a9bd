#pragma once

#include <optional>

#include "analysis/values/uniformity.h"
#include "passes/schedule/context.h"

namespace sdfuse::core::cpu {

/// For maps around sums whose operand several rows share, as in a matrix product or a convolution: the maps over groups
/// of rows, around finished code that keeps a vector of each row's sums in registers. The terms keep their order.
/// A single short row gets that code alone.
std::optional<Band> in_register_blocks(const NodePtr& map, const Place& place, ScheduleContext& context);

/// Whether a node of a short map is likely the rows of such a nest, for which that map would be the columns.
bool has_rows_of_sums(const Node& node, const Loop& columns, const Uniformity& uniformity, const Place& inside);

}  // namespace sdfuse::core::cpu
