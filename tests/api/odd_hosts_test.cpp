#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "io/file.h"
#include "runtime/process.h"
#include "tests/io/scratch.h"
#include "tests/support/api_helpers.h"

namespace sdfuse {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDoubling = "program doubling; symbol N; inout a: f64[N]; map i in 0:N { a[i] = 2.0 * a[i] }";

bool doubles(const Executable& executable) {
  std::vector<double> values(1'000'000, 1);
  Arguments arguments;
  arguments.bind("a", view_of(values));
  executable.run(arguments);
  return values.front() == 2 && values.back() == 2;
}

bool compiles_and_tells_failure() {
  return doubles(Executable(Program::parse(kDoubling))) && core::run_process({"sh", "-c", "exit 7"}).status == 7;
}

/// Whether `work` returns true in a forked process, in good time.
bool holds_in_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    try {
      _exit(work() ? 0 : 1);
    } catch (const std::exception& error) {
      std::fputs(error.what(), stderr);
      _exit(2);
    }
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

class OddHost : public core::WithFolder {
 protected:
  /// In a process of its own, with an empty cache.
  bool holds(const std::function<bool()>& work) const {
    return holds_in_child([&] {
      setenv("SDFUSE_CACHE", (folder / "cache").c_str(), 1);
      return work();
    });
  }
};

TEST_F(OddHost, IgnoresOrCollectsItsChildren) {
  const auto collect = [](int /*signal*/) {
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
  };
  for (const auto& [handler, flags] : {std::pair{SIG_IGN, 0}, {SIG_DFL, SA_NOCLDWAIT}, {collect, 0}}) {
    struct sigaction action{};
    action.sa_handler = handler;
    action.sa_flags = flags;
    EXPECT_TRUE(holds([&] { return sigaction(SIGCHLD, &action, nullptr) == 0 && compiles_and_tells_failure(); }));
    fs::remove_all(folder / "cache");
  }
}

TEST_F(OddHost, BlocksAllSignalsAndHasNoStreamsOrFolder) {
  EXPECT_TRUE(holds([&] {
    sigset_t all{};
    sigfillset(&all);
    sigdelset(&all, SIGALRM);
    sigprocmask(SIG_BLOCK, &all, nullptr);
    std::signal(SIGCHLD, SIG_IGN);
    fs::create_directory(folder / "gone");
    fs::current_path(folder / "gone");
    fs::remove(folder / "gone");
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(stream);
    return compiles_and_tells_failure();
  }));
}

TEST_F(OddHost, GetsAPrivateCacheWhateverItsUmask) {
  EXPECT_TRUE(holds([&] {
    umask(0);
    unsetenv("SDFUSE_CACHE");
    setenv("XDG_CACHE_HOME", folder.c_str(), 1);
    return compiles_and_tells_failure();
  }));
  EXPECT_EQ(fs::status(folder / "sdfuse").permissions(), fs::perms::owner_all);
}

TEST_F(OddHost, ForksAfterAThreadedCall) {
  const Executable executable(Program::parse(kDoubling));
  ASSERT_TRUE(doubles(executable));
  EXPECT_TRUE(holds([&] {
    return doubles(executable) && compiles_and_tells_failure() && holds_in_child([&] { return doubles(executable); });
  }));
  EXPECT_TRUE(doubles(executable));
}

TEST_F(OddHost, ForksWhileAnotherThreadHoldsTheDevice) {
  const Executable executable(Program::parse("program p; call visit()"), {.target = Target::CudaEmulated});
  const auto run = [&](const std::function<void()>& visit) {
    Arguments arguments;
    arguments.set_function("visit", [&](const std::vector<ArrayView>& /*none*/) { visit(); });
    executable.run(arguments);
  };
  std::promise<void> entered;
  std::promise<void> forked;
  std::thread other(run, [&] {
    entered.set_value();
    forked.get_future().wait();
  });
  entered.get_future().wait();
  EXPECT_TRUE(holds([&] { return testing::Value([&] { run([] {}); }, FailsWith("was forked during a run")); }));
  forked.set_value();
  other.join();
}

TEST_F(OddHost, DoesNotWaitForWhatACommandLeavesBehind) {
  const std::string file = folder / "pid";
  EXPECT_TRUE(holds([&] {
    return core::run_process({"sh", "-c", R"(sleep 600 & echo $! >"$0"; echo done)", file}).output == "done\n";
  }));
  EXPECT_EQ(kill(std::stoi(core::read_file(file)), SIGKILL), 0);
}

}  // namespace
}  // namespace sdfuse
