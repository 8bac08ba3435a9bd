#pragma once

#include <vector>

#include "io/lower/context.h"

// Every symbol that a graph assigns is first a scalar. These steps take the scalars out of the places where the graph
// wants indices and symbols.
namespace sdfuse::core::lower {

/// The length of Python's `range`, or a negative number if it is empty.
Expr range_length(const Expr& begin, const Expr& end, const Expr& step);

/// Appends the loop to `nodes`: as a For if it counts, with the counter's final value assigned separately.
/// Declares what it needs in `scope`. `is_range` says that the source has a `for` over a range of Python.
void append_loop(Context& context, const Origin& origin, While loop, bool is_range, std::vector<NodePtr>& nodes,
                 Body& scope);

/// Drops the assignments to symbols that nothing reads, such as most counters' final values.
Body without_dead_symbols(const Context& context, const Body& body);

/// Gives each of Context::open_sized a shape in symbols alone that holds all that is written to it.
/// An integer input that a shape needs becomes one of Context::symbols. `unpruned` is the body before
/// without_dead_symbols, which still assigns the symbols that only shapes use.
Body bound_open_extents(Context& context, const Body& body, const Body& unpruned);

}  // namespace sdfuse::core::lower
