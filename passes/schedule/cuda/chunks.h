#pragma once

#include <vector>

#include "passes/schedule/cuda/band.h"

namespace sdfuse::core::cuda {

/// The iterations of some loops, cut into boxes.
struct Chunks {
  std::vector<Loop> outer;  ///< Over the boxes.
  std::vector<Loop> inner;  ///< The original loops, within one box.
  Expr number;              ///< Of the current box.
  Expr count;               ///< Of all boxes: 0 if there is no iteration.
};

/// Makes at most `capacity` boxes, cutting the outer loops first, and the last into pieces of about `grain` or more.
Chunks cut_into_chunks(Context& context, const std::vector<Loop>& loops, const Expr& capacity, std::int64_t grain);

}  // namespace sdfuse::core::cuda
