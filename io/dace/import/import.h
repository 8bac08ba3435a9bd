#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "graph/program.h"
#include "io/load_options.h"

namespace sdfuse::core {

/// Converts an SDFG that DaCe saved into a valid program. Throws Error, naming the construct and its place, for
/// whatever it cannot convert. See docs/dace.md.
Program import_dace(const nlohmann::json& document, const std::string& file_name, const LoadOptions& options = {});

}  // namespace sdfuse::core
