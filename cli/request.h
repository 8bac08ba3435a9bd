#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "sdfuse/options.h"

namespace sdfuse::cli {

enum class ExitStatus : std::uint8_t { Done = 0, Failed = 1, BadUsage = 2 };

/// What a command line asks for.
struct Request {
  ExitStatus (*command)(const Request&) = nullptr;
  std::string file;
  std::optional<std::string> input;   ///< `--in`
  std::optional<std::string> output;  ///< `-o` or `--out`
  int repeats = 1;
  bool json = false;
  Options options;
};

/// Prints help or a usage error itself, and then returns the status to exit with.
std::variant<Request, ExitStatus> parse_command_line(int count, const char* const* words);

ExitStatus opt_command(const Request& request);
ExitStatus emit_command(const Request& request);
ExitStatus run_command(const Request& request);
ExitStatus check_command(const Request& request);
ExitStatus explain_command(const Request& request);
ExitStatus launch_command(const Request& request);

}  // namespace sdfuse::cli
