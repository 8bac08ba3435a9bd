#include "cli/signals.h"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <initializer_list>
#include <string_view>

namespace sdfuse::cli {
namespace {

pthread_t worker;

// By the signal itself, so that a shell or make knows to stop too.
void end_by(int signal, std::string_view message) {
  // On a terminal, the progress line and the echo of the key are in the way.
  for (const std::string_view text : {std::string_view(isatty(STDERR_FILENO) != 0 ? "\n" : ""), message}) {
    if (write(STDERR_FILENO, text.data(), text.size()) < 0) break;
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// The library holds interrupts back in its own thread while it has files or processes to remove. So any other thread
// that gets one passes it there.
void on_interrupt(int signal) {
  if (pthread_equal(pthread_self(), worker) != 0) {
    end_by(signal, "sdfuse: interrupted\n");
  } else {
    pthread_kill(worker, signal);
  }
}

void on_crash(int signal) {
  end_by(signal,
         "sdfuse: the compiled program crashed. It does not check subscripts; --target interp names one that is out "
         "of bounds\n");
}

// A signal that the caller ignores, as nohup does, or that a sanitizer handles, stays as it is.
void handle(std::initializer_list<int> signals, void (*handler)(int)) {
  for (const int signal : signals) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_DFL) continue;
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

void handle_signals() {
  worker = pthread_self();
  handle({SIGINT, SIGTERM, SIGHUP}, on_interrupt);
  std::signal(SIGXFSZ, SIG_IGN);
}

void explain_crashes() { handle({SIGSEGV, SIGBUS}, on_crash); }

}  // namespace sdfuse::cli
