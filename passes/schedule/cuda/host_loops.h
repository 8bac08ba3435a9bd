#pragma once

#include <optional>

#include "passes/schedule/context.h"

// Rewrites of the loops and sequences that the host would step through, before it is settled what runs where.
namespace sdfuse::core::cuda {

/// Applies those below wherever they pay.
Body with_host_loops_tuned(ScheduleContext& context, const Body& body);

/// A substitution, by rows or by columns, in blocks of rows. Each sum keeps its order.
///
///   for r { S(r); map c in r + 1:N { T(r, c) } }
///   ->  for block { map once { for r in block { S(r); map c in block { T(r, c) } } }
///                   map c beyond block { for r in block { T(r, c) } } }
std::optional<Body> triangle_in_blocks(ScheduleContext& context, const NodePtr& loop);

/// Two steps at a time, so that nothing is copied back.
///
///   for t { map p { new[p] = f(a) }; map p { a[p] = new[p] } }
///   ->  for t in steps of 2 { map p { b[p] = f(a) }; map p { a[p] = f(b) if a step is left else b[p] } }
std::optional<Body> with_swapped_buffers(ScheduleContext& context, const NodePtr& loop);

/// A grid map of one iteration, whose block shares the maps inside as it sees fit.
NodePtr in_one_block(ScheduleContext& context, const Origin& origin, Body body);
bool is_one_block(const Node& node);

}  // namespace sdfuse::core::cuda
