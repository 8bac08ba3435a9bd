#include "passes/schedule/cuda/rows.h"

#include <algorithm>

#include "analysis/bounds/symbolic.h"
#include "analysis/estimate/prices.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/schedule/cuda/band.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {

bool can_share_rows(const Band& band, std::int64_t rows) {
  if (band.loops.size() < 2 || any_node(band.body, is_loop) || any_node(band.body, is_update)) return false;
  const Loop& loop = band.loops[band.loops.size() - 2];
  return loop.step == 1 && !reads_device(loop.begin) && !reads_device(loop.end) &&
         code_size(band.body) * rows <= tuning::kLargestUnrolledBody;
}

Band with_rows_per_thread(ScheduleContext& context, Band band, std::int64_t rows) {
  const Origin& origin = band.origin;
  Loop& groups = band.loops[band.loops.size() - 2];
  const Loop all = groups;
  const std::optional<std::int64_t> most = most_trips(all);
  groups = map_over(context.fresh(stem_of(all.index) + "_group"),
                    ceil_div(most ? Expr::integer(*most) : trip_count(all), rows));
  const Expr first = all.begin + index_of(groups) * rows;
  const Loop row = map_over(context.fresh("row"), Expr::integer(rows));
  const Body rest = with_fresh_names(
      around(origin, ordered(map_over(all.index, first, minimum(first + rows, all.end))), band.body), context.names());
  band.body = around(origin, row, with_index_at(origin, all.index, first + index_of(row), band.body));
  if (trip_count(all).as_int().value_or(1) % rows != 0) {
    band.body = body_of({make_node(origin, Branch{at_most(first + rows, all.end), band.body, rest})});
  }
  return band;
}

Band with_aligned_rows(const ScheduleContext& context, Band band, bool is_padded) {
  Loop& row = band.loops.back();
  if (row.step != 1 || !row.begin.as_int() || context.estimate().trips(row) < tuning::kShortestAlignedRow) return band;
  const std::int64_t lead = lead_to_alignment(row, band.body).as_int().value_or(0);
  if (lead == 0) return band;
  Expr inside = at_least(index_of(row), row.begin);
  row.begin = row.begin - lead;
  if (is_padded) {
    inside = both(inside, less(index_of(row), row.end));
    row.end = row.begin + ceil_div(row.end - row.begin, tuning::kRowAlignment) * tuning::kRowAlignment;
  }
  band.body = guarded(band.origin, inside, band.body);
  return band;
}

}  // namespace sdfuse::core::cuda
