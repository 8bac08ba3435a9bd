#include <fcntl.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <future>

#include "io/file.h"
#include "tests/cli/command.h"
#include "tests/io/scratch.h"

namespace sdfuse::core {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// Runs commands whose output may go to a pseudo-terminal.
class Terminal : public WithFolder {
 protected:
  void SetUp() override {
    WithFolder::SetUp();
    screen_ = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (screen_ < 0 || grantpt(screen_) != 0 || unlockpt(screen_) != 0) GTEST_SKIP() << "there are no pseudo-terminals";
    device_ = ptsname(screen_);
    keeper_ = open(device_.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC);
    replace_file(folder / "p.sfg", "program p; inout a: f64[9]\nfor i in 1:9 { a[i] = exp(a[i - 1]) }");
  }
  void TearDown() override {
    close(keeper_);
    close(screen_);
    WithFolder::TearDown();
  }

  /// Runs a shell command in the folder, with sdfuse in `$0` and the terminal in `$tty`.
  ProcessResult shell(const std::string& command) const {
    return shell_in(folder, "tty=" + device_ + "; unset NO_COLOR; export TERM=xterm; " + command);
  }

  /// What appears on the terminal, up to `part` or a long silence.
  std::string read_until(const std::string& part) const {
    constexpr int kPatienceMilliseconds = 120'000;
    std::string text;
    std::array<char, 4096> buffer{};
    pollfd waiting{.fd = screen_, .events = POLLIN};
    while (text.find(part) == std::string::npos && poll(&waiting, 1, kPatienceMilliseconds) > 0) {
      const ssize_t count = read(screen_, buffer.data(), buffer.size());
      if (count <= 0) break;
      text.append(buffer.data(), static_cast<std::size_t>(count));
    }
    return text;
  }

 private:
  int screen_ = -1;
  int keeper_ = -1;  // Keeps the terminal open between commands.
  std::string device_;
};

TEST_F(Terminal, ExplainHasColourOnlyThere) {
  const auto on_terminal = [&](const std::string& variables) {
    shell(variables + R"( "$0" explain p.sfg >$tty; echo THE END >$tty)");
    return read_until("THE END");
  };
  const auto is_plain = AllOf(HasSubstr("p.sfg:2  for i in 1:9"), Not(HasSubstr("\x1b")));
  EXPECT_THAT(on_terminal(""), HasSubstr("\x1b[1mLeft undone"));
  EXPECT_THAT(on_terminal("NO_COLOR=1"), is_plain);
  EXPECT_THAT(on_terminal("TERM=dumb"), is_plain);
  EXPECT_THAT(shell(R"("$0" explain p.sfg)").output, is_plain);
}

TEST_F(Terminal, ALongCommandShowsProgressAndErasesIt) {
  // This Graphviz fails, but not before the test has seen the progress.
  ASSERT_EQ(mkfifo((folder / "gate").c_str(), S_IRWXU), 0);
  replace_file(folder / "dot", "#!/bin/sh\nread line <gate; exit 1\n");
  fs::permissions(folder / "dot", fs::perms::owner_all);
  auto command = std::async(std::launch::async, [&] { return shell(R"(PATH=. "$0" viz p.sfg -o p.svg 2>$tty)"); });
  EXPECT_THAT(read_until(" s, drawing"), HasSubstr(" s, drawing"));
  const int gate = open((folder / "gate").c_str(), O_RDWR | O_CLOEXEC);
  EXPECT_EQ(write(gate, "\n", 1), 1);
  EXPECT_EQ(command.get().status, 1);
  close(gate);
  EXPECT_THAT(read_until("failed"), HasSubstr("\r\x1b[Ksdfuse: p.sfg: Graphviz failed"));
}

TEST_F(Terminal, NamesCannotSteerIt) {
  replace_file(folder / "p.sfg", "program `\\x1b[2J\\xc2\\x9b`; out x: f64; x = 1.0");
  for (const std::string command : {"explain p.sfg --size M=1", "run p.sfg --target interp",
                                    "check p.sfg --target interp", "opt '\x1b[2J\xc2\x9b'"}) {
    EXPECT_THAT(shell(R"("$0" )" + command).output, AllOf(HasSubstr(R"(\x1b[2J\xc2\x9b)"), Not(HasSubstr("\x1b"))))
        << command;
  }
}

}  // namespace
}  // namespace sdfuse::core
