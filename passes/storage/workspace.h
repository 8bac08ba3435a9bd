#pragma once

#include <cstdint>
#include <vector>

#include "graph/program.h"
#include "graph/remark.h"
#include "passes/options.h"

// The workspace holds every transient in Space::Global. One that is declared inside a grid map has a slice for each of
// the map's workers.
namespace sdfuse::core {

/// Slots and slices start at multiples of this many bytes.
constexpr std::int64_t kSlotAlignment = 256;

/// Gives each transient of the workspace a slot, shared with others that are never live at the same time.
/// Names must be unique.
Program assign_slots(const Program& program, const Options& options, std::vector<Remark>& remarks);

/// The size of each slot, in terms of symbols. The slots follow each other in this order.
/// Without `threads`, a grid map has as many workers as its width says.
std::vector<Expr> slot_bytes(const Program& program, const Expr& threads = {});
/// The number of threads that generated CPU code has slices for, which it finds out when it runs.
const Expr& thread_capacity();
/// The sum of slot_bytes.
Expr workspace_bytes(const Program& program);

/// Whether the expression depends on the program's symbols alone, as a size must.
bool is_in_symbols(const Expr& expr, const Program& program);
/// The aligned size of one copy of a transient.
Expr slice_bytes(const Container& container);
/// The most workers that may share a grid map whose Mapping::width is set, and the grid maps directly inside it.
Expr worker_count(const Loop& grid, const Program& program, const Expr& threads = {});

}  // namespace sdfuse::core
