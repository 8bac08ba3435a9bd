#pragma once

#include <string>

#include "graph/program.h"
#include "passes/options.h"

namespace sdfuse::core {

/// A Fortran 2003 module with the interfaces of the two functions that generate() prints.
std::string fortran_interface(const Program& scheduled, Device device);

}  // namespace sdfuse::core
