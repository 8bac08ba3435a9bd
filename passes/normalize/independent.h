#pragma once

#include <string>
#include <vector>

#include "graph/program.h"
#include "graph/remark.h"

namespace sdfuse::core {

// Loops that the user asserts to be independent.

bool is_asserted(const Node& node);

/// Marks the loops that each `INDEX` or `INDEX@LINE` names. Throws Error if one names none.
Program with_loops_marked(const Program& program, const std::vector<std::string>& loops);

/// The program that the assertions are about: in each marked loop a break ends only its own iteration, and flags and
/// sums are updates. The loops keep their order and their marks. Throws Error for one that calls foreign code.
Program with_assertions_spelled_out(const Program& program);

/// Makes those loops maps, whose iterations have their own scratch. Adds a remark for each.
Program with_asserted_maps(const Program& spelled_out, std::vector<Remark>& remarks);

}  // namespace sdfuse::core
