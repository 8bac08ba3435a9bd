#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "graph/interrupts.h"

namespace sdfuse::core {

struct ProcessResult {
  int status = 0;      ///< The exit status, or 128 plus the number of the signal that ended it.
  std::string output;  ///< Standard output and standard error, interleaved.
};

/// Runs `command[0]`, looked up in PATH, without a shell, and waits for it. Throws Error if it cannot start.
/// An interrupt first ends it and all that it has started. A host that collects every child's status takes this one's
/// too, and the command then runs once more, so it must be one that can be repeated.
ProcessResult run_process(const std::vector<std::string>& command);

/// For messages: `status 1`, or `status 137: Killed`.
std::string describe_status(int status);

/// A new folder for a process to work in, which goes with all that it holds, even on an interrupt.
class ScratchFolder {
 public:
  /// Its name starts with `prefix`. Throws std::filesystem::filesystem_error.
  explicit ScratchFolder(const std::filesystem::path& prefix);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  HeldInterrupts interrupts_;
  std::filesystem::path path_;
};

/// Where run_process would find a program.
std::optional<std::filesystem::path> find_program(const std::string& name);

}  // namespace sdfuse::core
