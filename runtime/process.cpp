#include "runtime/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <system_error>
#include <thread>

#include "graph/error.h"

namespace sdfuse::core {
namespace {

constexpr int kSignalStatusBase = 128;
constexpr int kMomentMilliseconds = 50;
constexpr std::chrono::seconds kGracePeriod{2};

[[noreturn]] void fail(const std::string& program, int error) {
  throw Error("cannot run '" + program + "': " + std::generic_category().message(error));
}

// Returns an errno value.
int spawn(std::vector<std::string> command, int output, const sigset_t& mask, pid_t& child) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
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
  Child(const std::vector<std::string>& command, const sigset_t& mask) : program_(command.front()) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail(program_, errno);
    const int error = spawn(command, ends[1], mask, pid_);
    close(ends[1]);
    pipe_ = ends[0];
    if (error == 0) return;
    close(pipe_);
    fail(program_, error);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (pid_ > 0) end_with_descendants();
    close(pipe_);
  }

  /// Waits a moment for more output. Returns false at its end.
  bool read_some(std::string& output) const {
    pollfd wanted{.fd = pipe_, .events = POLLIN};
    if (poll(&wanted, 1, kMomentMilliseconds) <= 0) return true;
    std::array<char, 4096> buffer{};
    const ssize_t count = read(pipe_, buffer.data(), buffer.size());
    if (count > 0) output.append(buffer.data(), static_cast<std::size_t>(count));
    return count > 0 || (count < 0 && errno == EINTR);
  }

  /// As in ProcessResult, once it has ended.
  std::optional<int> status() {
    int status = 0;
    const pid_t ended = waitpid(pid_, &status, WNOHANG);
    if (ended == 0) return std::nullopt;
    pid_ = 0;
    if (ended < 0) fail(program_, errno);
    return WIFEXITED(status) ? WEXITSTATUS(status) : kSignalStatusBase + WTERMSIG(status);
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
      is_open = read_some(ignored);
    }
    if (!is_open) family.resize(1);  // The others' numbers are free to be reused.
    for (const pid_t member : family) kill(member, SIGKILL);
    while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  std::string program_;
  pid_t pid_ = 0;
  int pipe_ = -1;
};

bool is_program(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

}  // namespace

ProcessResult run_process(const std::vector<std::string>& command) {
  const HeldInterrupts interrupts;
  Child child(command, interrupts.usual_mask());
  std::string output;
  while (child.read_some(output)) interrupts.throw_if_waiting();
  while (true) {
    interrupts.throw_if_waiting();
    if (const std::optional<int> status = child.status()) return {*status, std::move(output)};
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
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
