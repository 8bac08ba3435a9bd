#pragma once

#include <string>
#include <string_view>

#include "graph/program.h"

// The text form (.sfg), which docs/text-form.md describes.
namespace sdfuse::core {

/// Reads and validates a program. Nodes are numbered from 1 in reading order. Errors name the line and the column.
Program parse_text(std::string_view text, const std::string& file_name = "");

/// Reads back as the same graph, less its origins.
std::string to_text(const Program& program);
std::string to_text(const Body& body);

}  // namespace sdfuse::core
