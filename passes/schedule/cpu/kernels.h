#pragma once

#include <functional>
#include <vector>

#include "analysis/effects.h"

// How to read a program that is scheduled for the CPU.
namespace sdfuse::core {

/// A grid map, or a pack of such maps and sequential nests.
bool is_parallel(const Node& node);
/// A parallel node, or a loop that holds neither one of those nor a library call.
bool is_kernel(const Node& node);

/// The kernels and library calls. Where the schedule has made two versions for different sizes, the larger counts.
int launch_sites(const Body& body);

/// Whether the trip count of an inner loop differs between the grid's iterations.
bool has_uneven_work(const Loop& outermost);

/// The condition under which the node has enough work to pay for waking threads.
Expr is_worth_threads(const Node& node);
/// The same for a kernel in a loop's body, which follows its larger neighbours there.
Expr is_worth_threads_in(const Body& body, const Node& kernel);
Expr is_any_map_worth_threads(const Body& body);

}  // namespace sdfuse::core
