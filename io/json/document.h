#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace sdfuse::core {

/// Any JSON within graph/limits.h. A syntax error names the line and the column. A repeated key is an error in sdfuse
/// JSON; elsewhere its last value holds, as it does for DaCe. `Infinity` and `NaN`, which Python writes, become the
/// strings `inf` and `nan`, as expressions spell them.
nlohmann::json parse_json_document(std::string text, const std::string& file_name);

/// Empties it without allocating. Its destructor allocates, and so would end a process that has run out of memory.
void dismantle(nlohmann::json& document);

}  // namespace sdfuse::core
