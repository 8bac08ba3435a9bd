#pragma once

#include <filesystem>
#include <string>

#include "graph/program.h"
#include "io/load_options.h"

namespace sdfuse::core {

/// Reads sdfuse text, sdfuse JSON or a DaCe SDFG, plain or gzipped, and validates it. `-` is standard input.
/// The format is recognised by content.
Program load_program(const std::filesystem::path& path, const LoadOptions& options = {});

/// The same for a file's bytes. `name` stands for the file in messages and source locations.
Program load_program_from(std::string bytes, const std::string& name, const LoadOptions& options = {});

}  // namespace sdfuse::core
