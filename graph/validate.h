#pragma once

#include "graph/limits.h"
#include "graph/program.h"

namespace sdfuse::core {

/// Throws Error, naming the node and its source location, unless the program has the structure that graph/ requires:
/// names, scopes, types, roles, where each kind of node may stand, and graph/limits.h. It takes linear time.
/// What depends on values (bounds, races between iterations) is the program's promise, which the interpreter tests.
void validate(const Program& program);

}  // namespace sdfuse::core
