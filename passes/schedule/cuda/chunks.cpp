#include "passes/schedule/cuda/chunks.h"

#include "passes/schedule/cuda/kernel.h"

namespace sdfuse::core::cuda {

Chunks cut_into_chunks(Context& context, const std::vector<Loop>& loops, const Expr& capacity, std::int64_t grain) {
  Chunks chunks{.number = Expr::integer(0), .count = Expr::integer(1)};
  for (const Loop& loop : loops) {
    const bool is_last = &loop == &loops.back();
    const Expr trips = trip_count(loop);
    const Expr room = chunks.outer.empty() ? capacity : fold(Op::FloorDiv, {capacity, chunks.count});
    const Expr pieces = minimum(maximum(ceil_div(trips, is_last ? grain : 1), Expr::integer(0)), room);
    Expr length = ceil_ratio(trips, pieces);
    if (is_last && grain >= kWarpSize) length = ceil_div(length, kWarpSize) * kWarpSize;  // Keeps warps aligned.

    chunks.outer.push_back(range(context.fresh(stem_of(loop.index) + "_chunk"), pieces));
    const Expr piece = index_of(chunks.outer.back());
    const Expr begin = loop.begin + piece * length * loop.step;
    chunks.inner.push_back(range(loop.index, begin, minimum(begin + length * loop.step, loop.end), loop.step));
    chunks.number = chunks.number * pieces + piece;
    chunks.count = chunks.count * pieces;
  }
  return chunks;
}

}  // namespace sdfuse::core::cuda
