#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace sdfuse::core {

struct ProcessResult {
  int status = 0;      ///< The exit status, or 128 plus the number of the signal that ended it.
  std::string output;  ///< Standard output and standard error, interleaved.
};

/// Runs `command[0]`, looked up in PATH, without a shell, and waits for it. Throws Error if it cannot start.
ProcessResult run_process(const std::vector<std::string>& command);

/// Where run_process would find a program.
std::optional<std::filesystem::path> find_program(const std::string& name);

}  // namespace sdfuse::core
