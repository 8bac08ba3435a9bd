#pragma once

#include <map>
#include <string>

#include "passes/options.h"
#include "runtime/interpreter.h"

// The C++ that a program carries. No compiler sees it without Options::allow_foreign_source.
namespace sdfuse::core {

/// Throws Error if the program has foreign source and the options do not allow it, or the device cannot run it.
void require_source_allowed(const Program& program, const Options& options);

/// Compiles and loads the foreign source, for the interpreter. Empty if there is none.
std::map<std::string, HostFunction> load_foreign_source(const Program& program, const Options& options);

}  // namespace sdfuse::core
