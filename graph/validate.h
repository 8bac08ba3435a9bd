#pragma once

#include "graph/program.h"

namespace sdfuse::core {

/// Bodies may nest this deep, so that every recursive walk of a valid program fits the stack.
constexpr int kMaxNesting = 256;

/// Throws Error, naming the node and its source location, unless the program has the structure that graph/ requires:
/// names, scopes, types, roles, and where each kind of node may stand. It takes linear time.
/// What depends on values (bounds, races between iterations) is the program's promise, which the interpreter tests.
void validate(const Program& program);

}  // namespace sdfuse::core
