#pragma once

#include <string>

namespace sdfuse {

/// Throws an error that says what to install, unless `dot` is in PATH.
void require_graphviz();

/// What `dot -Tplain` prints for the graphs.
std::string run_graphviz(const std::string& graphs);

}  // namespace sdfuse
