#include "passes/loops/strips.h"

#include "graph/make.h"
#include "graph/traverse.h"

namespace sdfuse::core {

Loop with_unit_step(Loop loop) {
  if (loop.step == 1) return loop;
  loop.body = substitute(loop.body, {{loop.index, loop.begin + Expr::variable(loop.index) * loop.step}});
  loop.end = trip_count(loop);
  loop.begin = Expr::integer(0);
  loop.step = 1;
  return loop;
}

Loop strip_mine(Loop& loop, std::int64_t length, NameSupply& names, const std::string& suffix) {
  Loop strips{loop.kind, names.fresh(stem_of(loop.index) + suffix), loop.begin, loop.end, loop.step * length};
  loop.begin = index_of(strips);
  loop.end = minimum(loop.begin + strips.step, loop.end);
  return strips;
}

void narrow_to_strip(Loop& loop, const Expr& number, const Expr& length, std::int64_t most) {
  const Op nearer = loop.step > 0 ? Op::Min : Op::Max;
  loop.begin = loop.begin + number * length * loop.step;
  Expr end = loop.begin + length * loop.step;
  if (most > 0) end = fold(nearer, {end, loop.begin + most * loop.step});
  loop.end = fold(nearer, {end, loop.end});
}

Expr ceil_ratio(const Expr& a, const Expr& b) {
  const std::int64_t divisor = b.as_int().value_or(0);
  return divisor > 0 ? ceil_div(a, divisor) : fold(Op::FloorDiv, {a + b - 1, b});
}

Expr start_of_share(const Expr& number, const Expr& total, const Expr& shares) {
  return fold(Op::FloorDiv, {number * total, shares});
}

Chunks cut_into_chunks(const std::vector<Loop>& loops, const Expr& capacity, std::int64_t grain, std::int64_t alignment,
                       NameSupply& names) {
  Chunks chunks{.number = Expr::integer(0), .count = Expr::integer(1)};
  for (const Loop& loop : loops) {
    const bool is_last = &loop == &loops.back();
    const Expr trips = trip_count(loop);
    const Expr room = chunks.outer.empty() ? capacity : fold(Op::FloorDiv, {capacity, chunks.count});
    const Expr pieces = minimum(maximum(ceil_div(trips, is_last ? grain : 1), Expr::integer(0)), room);
    Expr length = ceil_ratio(trips, pieces);
    if (is_last && grain >= alignment) length = ceil_div(length, alignment) * alignment;

    chunks.outer.push_back(map_over(names.fresh(stem_of(loop.index) + "_chunk"), pieces));
    const Expr piece = index_of(chunks.outer.back());
    narrow_to_strip(chunks.inner.emplace_back(map_over(loop.index, loop.begin, loop.end, loop.step)), piece, length);
    chunks.number = chunks.number * pieces + piece;
    chunks.count = chunks.count * pieces;
  }
  return chunks;
}

}  // namespace sdfuse::core
