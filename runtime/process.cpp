#include "runtime/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <system_error>
#include <thread>
#include <utility>

#include "graph/error.h"

namespace sdfuse::core {
namespace {

constexpr int kSignalStatusBase = 128;
constexpr int kMomentMilliseconds = 50;
constexpr std::chrono::milliseconds kPause{1};
constexpr std::chrono::seconds kGracePeriod{2};

[[noreturn]] void fail(const std::string& program, int error) {
  throw Error("cannot run '" + program + "': " + std::generic_category().message(error));
}

// The status of a child is lost if the host ignores SIGCHLD or collects children itself. A shell can pass it on
// instead. The command's words are the script's arguments, and never a part of its text.
constexpr int kReportDescriptor = 3;
constexpr const char* kReportScript = R"((exec "$@") 3>&-; echo $? >&3)";

enum class StatusFrom : std::uint8_t { Wait, Report };

class Pipe {
 public:
  explicit Pipe(const std::string& program) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail(program, errno);
    // If the host has closed its standard streams, the ends have the numbers that the child's must get.
    reading_ = fcntl(ends[0], F_DUPFD_CLOEXEC, kReportDescriptor + 1);
    writing_ = fcntl(ends[1], F_DUPFD_CLOEXEC, kReportDescriptor + 1);
    const int error = errno;
    for (const int end : ends) close(end);
    if (writing_ >= 0) return;
    close(reading_);
    fail(program, error);
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    close_writing_end();
    close(reading_);
  }

  int writing_end() const { return writing_; }
  void close_writing_end() {
    if (writing_ >= 0) close(std::exchange(writing_, -1));
  }

  /// Waits so long for more text. Returns false at its end.
  bool read_some(std::string& text, int milliseconds) const {
    pollfd wanted{.fd = reading_, .events = POLLIN};
    if (poll(&wanted, 1, milliseconds) <= 0) return true;
    std::array<char, 4096> buffer{};
    const ssize_t count = read(reading_, buffer.data(), buffer.size());
    if (count > 0) text.append(buffer.data(), static_cast<std::size_t>(count));
    return count > 0 || (count < 0 && errno == EINTR);
  }

  /// Only what is there. A process that the host has forked meanwhile may keep the pipe open for ever.
  void read_rest(std::string& text) const {
    for (std::size_t size = text.size(); read_some(text, 0) && text.size() > size;) size = text.size();
  }

 private:
  int reading_;
  int writing_;
};

// Returns an errno value.
int spawn(std::vector<std::string> command, int output, std::optional<int> report, sigset_t mask, pid_t& child) {
  if (report) command.insert(command.begin(), {"/bin/sh", "-c", kReportScript, "sh"});
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  if (report) posix_spawn_file_actions_adddup2(&actions, *report, kReportDescriptor);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // A compiler's driver waits for children of its own.
  sigset_t defaults{};
  sigemptyset(&defaults);
  sigaddset(&defaults, SIGCHLD);
  sigdelset(&mask, SIGCHLD);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setsigdefault(&attributes, &defaults);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const int error = posix_spawnp(&child, words.front(), &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end; entry.increment(error)) {
    // `PID (NAME) STATE PARENT ...`, where the name may hold anything.
    std::string line;
    std::getline(std::ifstream(entry->path() / "stat"), line);
    std::string state;
    pid_t pid = 0;
    pid_t its_parent = 0;
    std::istringstream(line) >> pid;
    std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> its_parent;
    if (pid > 0 && its_parent == parent) children.push_back(pid);
  }
  return children;
}

/// A running command and the pipe that it writes to. It stays in our process group, so that the terminal's keys and a
/// batch system's signals reach it too.
class Child {
 public:
  Child(const std::vector<std::string>& command, StatusFrom source, const sigset_t& mask) : output_(command.front()) {
    if (source == StatusFrom::Report) report_.emplace(command.front());
    const int error = spawn(command, output_.writing_end(),
                            report_ ? std::optional(report_->writing_end()) : std::nullopt, mask, pid_);
    if (error != 0) fail(command.front(), error);
    output_.close_writing_end();
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (pid_ > 0) end_with_descendants();
  }

  /// Waits for its end. Nothing if its status was lost.
  std::optional<ProcessResult> finish(const HeldInterrupts& interrupts) {
    ProcessResult result;
    int status = 0;
    pid_t ended = 0;
    while (ended == 0) {
      if (!output_.read_some(result.output, kMomentMilliseconds)) std::this_thread::sleep_for(kPause);
      interrupts.throw_if_waiting();
      ended = waitpid(pid_, &status, WNOHANG);
    }
    pid_ = 0;
    output_.read_rest(result.output);
    if (report_) {
      std::string number;
      report_->read_rest(number);
      result.status = kSignalStatusBase + SIGKILL;  // Only a signal keeps the shell from reporting.
      std::from_chars(number.data(), number.data() + number.size(), result.status);
      return result;
    }
    result.status = WIFEXITED(status) ? WEXITSTATUS(status) : kSignalStatusBase + WTERMSIG(status);
    return ended > 0 ? std::optional(std::move(result)) : std::nullopt;
  }

 private:
  // A compiler's driver passes no signal on to the programs that do its work.
  void end_with_descendants() const {
    std::vector<pid_t> family = {pid_};
    for (std::size_t next = 0; next < family.size(); ++next) {
      kill(family[next], SIGSTOP);  // So that it starts no more.
      for (const pid_t child : children_of(family[next])) family.push_back(child);
    }
    for (const int signal : {SIGTERM, SIGCONT}) {
      for (const pid_t member : family) kill(member, signal);
    }
    // They get a while to delete their temporary files. The pipe closes when the last has ended.
    const auto deadline = std::chrono::steady_clock::now() + kGracePeriod;
    bool is_open = true;
    for (std::string ignored; is_open && std::chrono::steady_clock::now() < deadline; ignored.clear()) {
      is_open = output_.read_some(ignored, kMomentMilliseconds);
    }
    if (!is_open) family.resize(1);  // The others' numbers are free to be reused.
    for (const pid_t member : family) kill(member, SIGKILL);
    while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  Pipe output_;
  std::optional<Pipe> report_;
  pid_t pid_ = 0;
};

bool host_leaves_children_alone() {
  struct sigaction action{};
  sigaction(SIGCHLD, nullptr, &action);
  return action.sa_handler == SIG_DFL && (action.sa_flags & SA_NOCLDWAIT) == 0;
}

bool is_program(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

}  // namespace

ProcessResult run_process(const std::vector<std::string>& command) {
  const HeldInterrupts interrupts;
  const auto run = [&](StatusFrom source) {
    return Child(command, source, interrupts.usual_mask()).finish(interrupts);
  };
  if (host_leaves_children_alone()) {
    if (std::optional<ProcessResult> result = run(StatusFrom::Wait)) return std::move(*result);
  }
  if (!find_program(command.front())) fail(command.front(), ENOENT);
  return *run(StatusFrom::Report);
}

std::string describe_status(int status) {
  const int signal = status - kSignalStatusBase;
  return signal > 0 && signal < SIGRTMIN ? fmt::format("status {}: {}", status, strsignal(signal))
                                         : fmt::format("status {}", status);
}

ScratchFolder::ScratchFolder(const std::filesystem::path& prefix) {
  std::string pattern = std::filesystem::absolute(prefix).string() + "XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::filesystem::filesystem_error("", {errno, std::generic_category()});
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::optional<std::filesystem::path> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return is_program(name) ? std::optional(name) : std::nullopt;
  const char* variable = std::getenv("PATH");
  std::string_view folders = variable != nullptr ? variable : "/usr/bin:/bin";
  while (true) {
    const std::size_t end = folders.find(':');
    const std::filesystem::path folder = folders.substr(0, end);
    if (auto path = (folder.empty() ? "." : folder) / name; is_program(path)) return path;
    if (end == std::string_view::npos) return std::nullopt;
    folders.remove_prefix(end + 1);
  }
}

}  // namespace sdfuse::core
