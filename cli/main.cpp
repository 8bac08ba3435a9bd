#include <cerrno>
#include <cstdio>
#include <exception>
#include <new>
#include <system_error>

#include "cli/request.h"
#include "cli/signals.h"
#include "cli/terminal.h"

namespace {

using sdfuse::cli::ExitStatus;

ExitStatus fail(const char* message) {
  std::fprintf(stderr, "sdfuse: %s\n", sdfuse::cli::without_controls(message).c_str());
  return ExitStatus::Failed;
}

ExitStatus carry_out(sdfuse::cli::Request request) {
  sdfuse::cli::Progress progress;
  request.options.on_pass = [&](std::string_view pass, double seconds) { progress.note_pass(pass, seconds); };
  const ExitStatus status = request.command(request, progress);
  progress.hide();
  if (request.times_passes) std::fputs(progress.pass_times().c_str(), stderr);
  return status;
}

ExitStatus obey(int count, const char* const* words) {
  try {
    const auto parsed = sdfuse::cli::parse_command_line(count, words);
    const auto* request = std::get_if<sdfuse::cli::Request>(&parsed);
    const ExitStatus status = request != nullptr ? carry_out(*request) : std::get<ExitStatus>(parsed);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  } catch (const std::bad_alloc&) {
    return fail("out of memory");
  } catch (const std::exception& error) {
    return fail(error.what());
  }
}

}  // namespace

int main(int count, char** words) {
  sdfuse::cli::handle_signals();
  return static_cast<int>(obey(count, words));
}
