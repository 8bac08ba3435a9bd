#pragma once

#include <map>
#include <string>

#include "graph/program.h"

namespace sdfuse::core {

/// Replaces symbols and scalar inputs by constants and takes them out of the interface.
/// Throws Error for any other name, a value that the type cannot hold, or one that breaks an assumption.
Program bind_defines(const Program& program, const std::map<std::string, Value>& defines);

}  // namespace sdfuse::core
