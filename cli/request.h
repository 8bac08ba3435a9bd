#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "cli/progress.h"
#include "sdfuse/fortran.h"
#include "sdfuse/options.h"
#include "sdfuse/program.h"
#include "sdfuse/viz.h"

namespace sdfuse::cli {

enum class ExitStatus : std::uint8_t { Done = 0, Failed = 1, BadUsage = 2 };

/// What a command line asks for.
struct Request {
  ExitStatus (*command)(Request&, Progress&) = nullptr;
  std::string file;
  FortranSources fortran;                    ///< With no files, unless they are Fortran.
  std::optional<std::string> input;          ///< `--in`
  std::optional<std::string> output;         ///< `-o` or `--out`
  std::optional<std::string> saved_choices;  ///< `--save-choices`
  int repeats = 1;
  int seconds = 60;  ///< `--seconds`
  bool json = false;
  bool with_fortran = false;    ///< `--fortran`
  bool times_original = false;  ///< `--original`
  bool lists_all = false;       ///< `--all`
  bool times_passes = false;    ///< `--time-passes`
  SourceLanguage source_language = SourceLanguage::AsTheFileShows;
  std::vector<std::pair<std::string, std::string>> in_place;
  Options options;
  PictureOptions picture;
};

/// Prints help or a usage error itself, and then returns the status to exit with.
std::variant<Request, ExitStatus> parse_command_line(int count, const char* const* words);

ExitStatus opt_command(Request& request, Progress& progress);
ExitStatus emit_command(Request& request, Progress& progress);
ExitStatus run_command(Request& request, Progress& progress);
ExitStatus tune_command(Request& request, Progress& progress);
ExitStatus check_command(Request& request, Progress& progress);
ExitStatus explain_command(Request& request, Progress& progress);
ExitStatus viz_command(Request& request, Progress& progress);
ExitStatus launch_command(Request& request, Progress& progress);

}  // namespace sdfuse::cli
