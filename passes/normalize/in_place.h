#pragma once

#include <string>

#include "graph/program.h"

namespace sdfuse::core {

/// The program for calls that give one array as both arguments. Only `kept` remains, and the shapes are assumed equal.
/// Where a map or a product would read what its other iterations write, it reads a copy that is made before it.
/// Throws Error if that might hide an iteration's own stores, or if the two cannot be one array.
Program with_arguments_merged(const Program& program, const std::string& kept, const std::string& dropped);

}  // namespace sdfuse::core
