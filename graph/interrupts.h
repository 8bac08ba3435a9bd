#pragma once

#include <csignal>

namespace sdfuse::core {

/// While it lives, SIGINT, SIGTERM and SIGHUP wait in this thread, so that temporary files and child processes are
/// gone before they take effect. It installs no handler, and leaves alone a signal that the host ignores or blocks.
/// Several may nest.
class HeldInterrupts {
 public:
  HeldInterrupts();
  HeldInterrupts(const HeldInterrupts&) = delete;
  HeldInterrupts& operator=(const HeldInterrupts&) = delete;
  ~HeldInterrupts();

  /// Throws Error if one is waiting. It takes effect when the stack has unwound.
  void throw_if_waiting() const;
  /// The host's own signal mask, for a child process.
  const sigset_t& usual_mask() const { return usual_; }

 private:
  const HeldInterrupts* outer_;
  sigset_t held_{};
  sigset_t usual_{};
};

}  // namespace sdfuse::core
