#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "graph/program.h"

// The stored format, which docs/json-format.md describes.
namespace sdfuse::core {

/// The version that to_json writes. Every older one is still read.
inline constexpr int kJsonFormatVersion = 2;

/// Equal programs give equal bytes, and reading them back gives an equal program.
std::string to_json(const Program& program);

/// Whether the document says that it is sdfuse JSON, or means to.
bool is_sdfuse_json(const nlohmann::json& document);

/// Reads and validates. An Error names the file and the JSON path.
Program program_from_json(const nlohmann::json& document, const std::string& file_name);
/// Does not validate.
Program parse_json(std::string_view text, const std::string& file_name);

}  // namespace sdfuse::core
