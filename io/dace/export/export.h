#pragma once

#include <string>

#include "graph/program.h"

namespace sdfuse::core {

/// The program as the JSON of an SDFG for DaCe 1.0.2; see docs/dace.md. The same program gives the same bytes.
/// Throws Error, naming the construct and its place, for what an SDFG cannot express.
std::string export_dace(const Program& program);

}  // namespace sdfuse::core
