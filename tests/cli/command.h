#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "runtime/process.h"

// GCC and Clang each have their own way to say this.
#if defined(__SANITIZE_ADDRESS__)
#define SDFUSE_UNDER_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SDFUSE_UNDER_ASAN
#endif
#endif

namespace sdfuse::core {

inline auto Exits(int status, const std::string& part) {
  return testing::AllOf(testing::Field("status", &ProcessResult::status, status),
                        testing::Field("output", &ProcessResult::output, testing::HasSubstr(part)));
}

inline std::filesystem::path command_path() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "sdfuse";
}

/// Runs a shell command in `folder`, with sdfuse in `$0`.
inline ProcessResult shell_in(const std::filesystem::path& folder, const std::string& command) {
  return run_process({"sh", "-c", R"(cd "$1" || exit; )" + command, command_path(), folder});
}

inline void PrintTo(const ProcessResult& result, std::ostream* out) {
  *out << "status " << result.status << ": " << result.output.substr(0, 1000);
}

}  // namespace sdfuse::core
