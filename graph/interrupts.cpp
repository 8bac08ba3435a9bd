#include "graph/interrupts.h"

#include <array>
#include <utility>

#include "graph/error.h"

namespace sdfuse::core {
namespace {

constexpr std::array kInterrupts = {SIGINT, SIGTERM, SIGHUP};

thread_local const HeldInterrupts* innermost = nullptr;

bool is_ignored(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

}  // namespace

HeldInterrupts::HeldInterrupts() : outer_(std::exchange(innermost, this)) {
  if (outer_ != nullptr) {
    held_ = outer_->held_;
    usual_ = outer_->usual_;
    return;
  }
  pthread_sigmask(SIG_BLOCK, nullptr, &usual_);
  sigemptyset(&held_);
  for (const int signal : kInterrupts) {
    if (sigismember(&usual_, signal) == 0 && !is_ignored(signal)) sigaddset(&held_, signal);
  }
  pthread_sigmask(SIG_BLOCK, &held_, nullptr);
}

HeldInterrupts::~HeldInterrupts() {
  innermost = outer_;
  if (outer_ == nullptr) pthread_sigmask(SIG_UNBLOCK, &held_, nullptr);
}

void HeldInterrupts::throw_if_waiting() const {
  sigset_t waiting{};
  sigpending(&waiting);
  for (const int signal : kInterrupts) {
    if (sigismember(&held_, signal) == 1 && sigismember(&waiting, signal) == 1) throw Error("interrupted by a signal");
  }
}

}  // namespace sdfuse::core
