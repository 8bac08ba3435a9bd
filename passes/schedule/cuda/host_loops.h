#pragma once

#include <optional>

#include "passes/schedule/context.h"

// Rewrites of the loops and sequences that the host would step through, before it is settled what runs where.
namespace sdfuse::core::cuda {

/// Applies those below wherever they pay.
Body with_host_loops_tuned(ScheduleContext& context, const Body& body);

/// A factorization goes by columns instead of rows, and a substitution then in blocks of rows. Each sum keeps its
/// order.
///
///   for i { for j in 0:i { S(i, j) }; Q(i) }  ->  for j { Q(j); map i in j + 1:N { S(i, j) } }
///
///   for r { S(r); map c in r + 1:N { T(r, c) } }
///   ->  for block { map once { for r in block { S(r); map c in block { T(r, c) } } }
///                   map c beyond block { for r in block { T(r, c) } } }
std::optional<Body> triangle_in_parallel(ScheduleContext& context, const NodePtr& loop);

/// Two steps at a time, so that nothing is copied back.
///
///   for t { map p { new[p] = f(a) }; map p { a[p] = new[p] } }
///   ->  for t in steps of 2 { map p { b[p] = f(a) }; map p { a[p] = f(b) if a step is left else b[p] } }
std::optional<Body> with_swapped_buffers(ScheduleContext& context, const NodePtr& loop);

/// The device decides whether a while loop goes on, and the host asks only now and then.
///
///   while c { map p { S } }  ->  go = c; while go { for r in 0:8 { map p { if go { S } }; if go { go = c } } }
std::optional<Body> with_fewer_waits(ScheduleContext& context, const NodePtr& node);

/// A grid map of one iteration, whose block shares the maps inside as it sees fit.
NodePtr in_one_block(ScheduleContext& context, const Origin& origin, Body body);
bool is_one_block(const Node& node);

}  // namespace sdfuse::core::cuda
