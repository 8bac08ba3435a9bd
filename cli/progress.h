#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace sdfuse::cli {

/// Follows a command's work. If that takes a while and standard error is a terminal, one line there says where it is.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { hide(); }

  /// Names what the command does from now on.
  void show(std::string activity);
  /// Erases the line, so that other output can follow.
  void hide();

  void note_pass(std::string_view pass, double seconds);
  /// A table of the passes, slowest first.
  std::string pass_times() const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Pass {
    std::string name;
    int runs = 0;
    double seconds = 0;
  };

  double elapsed() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  void keep_drawing();

  const Clock::time_point start_ = Clock::now();
  std::vector<Pass> passes_;
  std::thread painter_;

  std::mutex mutex_;  // Guards what follows.
  std::condition_variable hidden_;
  std::string activity_;  // Empty while hidden.
  std::string recent_pass_;
};

}  // namespace sdfuse::cli
