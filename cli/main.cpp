#include <cstdio>
#include <exception>
#include <new>

#include "cli/request.h"

namespace {

using sdfuse::cli::ExitStatus;

ExitStatus fail(const char* message) {
  std::fprintf(stderr, "sdfuse: %s\n", message);
  return ExitStatus::Failed;
}

ExitStatus obey(int count, const char* const* words) {
  try {
    const auto parsed = sdfuse::cli::parse_command_line(count, words);
    const auto* request = std::get_if<sdfuse::cli::Request>(&parsed);
    const ExitStatus status = request != nullptr ? request->command(*request) : std::get<ExitStatus>(parsed);
    return std::fflush(stdout) == 0 && std::ferror(stdout) == 0 ? status : fail("cannot write to standard output");
  } catch (const std::bad_alloc&) {
    return fail("out of memory");
  } catch (const std::exception& error) {
    return fail(error.what());
  }
}

}  // namespace

int main(int count, char** words) { return static_cast<int>(obey(count, words)); }
