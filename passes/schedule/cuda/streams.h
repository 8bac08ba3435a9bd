#pragma once

#include <functional>
#include <vector>

#include "analysis/solver/solver.h"
#include "graph/node.h"

namespace sdfuse::core::cuda {

/// The accesses of an ordered loop to one element in each iteration, for which a stand-in may be loaded early.
struct Stream {
  Expr memlet;
  Expr element;     ///< The same without the indices of inner loops.
  Expr load_when;   ///< In such iterations the loop surely touches the element. Absent if it needs no old value.
  Expr store_when;  ///< In just these it writes it. Absent unless that store may be put off to the loop's end.
  bool is_written = false;
};

/// Those in memory whose subscripts and conditions `is_known` accepts. Each may be loaded before the loop begins.
std::vector<Stream> streams_of(const NodePtr& loop, Solver& solver, const std::function<bool(const Expr&)>& is_known);

/// `body` with a stand-in for each stream. Stores also go to memory, unless they are put off.
Body through_stand_ins(const Body& body, const std::vector<Stream>& streams, const std::vector<Expr>& stand_ins);

}  // namespace sdfuse::core::cuda
