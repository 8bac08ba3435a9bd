#include <csignal>
#include <fstream>
#include <set>

#include "io/file.h"
#include "io/npy/npy.h"
#include "runtime/array.h"
#include "tests/cli/command.h"
#include "tests/io/scratch.h"

namespace sdfuse::core {
namespace {

namespace fs = std::filesystem;
using testing::Each;
using testing::ElementsAre;
using testing::EndsWith;
using testing::IsEmpty;

class Failures : public WithFolder {
 protected:
  void SetUp() override {
    WithFolder::SetUp();
    for (const char* name : {"out", "cache", "tmp", "bin"}) fs::create_directory(folder / name);
    replace_file(folder / "p.sfg", "program p; inout a: f64; out b: f64[9999]; a = a + 1; b[0] = a");
  }

  ProcessResult shell(const std::string& command) const {
    return shell_in(folder, "export SDFUSE_CACHE=cache TMPDIR=tmp PATH=bin:$PATH; " + command);
  }

  void add_tool(const std::string& name, const std::string& script) const {
    replace_file(folder / "bin" / name, "#!/bin/sh\n" + script + "\n");
    fs::permissions(folder / "bin" / name, fs::perms::owner_all);
  }

  void add_input(const std::string& name, Value value) const {
    write_npy(folder / "out" / name, value.type(), {}, Array::scalar(value).bytes());
  }

  std::set<std::string> files_in(const std::string& name) const {
    std::set<std::string> names;
    for (const auto& entry : fs::directory_iterator(folder / name)) names.insert(entry.path().filename());
    return names;
  }

  // A process that has ended may wait a while for its new parent to collect it.
  bool is_running(const std::string& file_with_pid) const {
    std::string line;
    std::getline(std::ifstream("/proc/" + std::to_string(std::stoi(read_file(folder / file_with_pid))) + "/stat"),
                 line);
    return line.find(") S") != std::string::npos || line.find(") T") != std::string::npos;
  }
};

TEST_F(Failures, AFullDiskLeavesEveryOutputAsItWas) {
  add_input("a.npy", Value::real(5));
  const std::string before = read_file(folder / "out/a.npy");
  EXPECT_THAT(shell(R"(ulimit -f 8; "$0" run p.sfg --target interp --in out --out out)"),
              Exits(1, "out/b.npy: cannot write: File too large"));
  EXPECT_EQ(read_file(folder / "out/a.npy"), before);

  fs::create_symlink("/dev/full", folder / "out/p.h");
  EXPECT_THAT(shell(R"("$0" emit p.sfg -o out)"), Exits(1, "out/p.h: cannot write: No space left on device"));
  EXPECT_THAT(files_in("out"), ElementsAre("a.npy", "p.h"));
  EXPECT_THAT(shell(R"("$0" opt p.sfg >/dev/full)"), Exits(1, "standard output: No space left on device"));
}

TEST_F(Failures, AFullCacheIsNamed) {
  EXPECT_THAT(shell(R"(ulimit -f 1; "$0" run p.sfg)"), Exits(1, "cannot use the cache folder cache: File too large"));
  EXPECT_THAT(files_in("cache"), Each(EndsWith(".lock")));
}

TEST_F(Failures, AMissingOrFailingCompilerIsNamedAndNothingIsCached) {
  EXPECT_THAT(shell(R"(SDFUSE_CXX= PATH=bin "$0" run p.sfg)"), Exits(1, "no C++ compiler found: install g++"));
  EXPECT_THAT(shell(R"(SDFUSE_CXX='g++ -g' "$0" run p.sfg)"), Exits(1, "SDFUSE_CXX must name one program"));
  for (const auto& [script, message] :
       {std::pair{"echo no licence; exit 3", "(status 3):\nno licence"},
        std::pair{"kill -9 $$", "(status 137: Killed)"}, std::pair{"exit 0", "(it wrote no output)"}}) {
    add_tool("cxx", script);
    EXPECT_THAT(shell(R"(SDFUSE_CXX=cxx "$0" run p.sfg)"),
                Exits(1, std::string("cxx failed on the generated p.cpp ") + message));
  }
  EXPECT_THAT(files_in("cache"), Each(EndsWith(".lock")));
}

TEST_F(Failures, AnInterruptEndsTheCompilerAndAllItStarted) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // As g++ does, it leaves the work to a child. Only sdfuse gets the signal.
    add_tool("cxx", "sleep 600 & echo $! >worker; echo $$ >driver; kill -" + std::to_string(signal) + " $PPID; wait");
    EXPECT_THAT(shell(R"(SDFUSE_CXX=cxx exec env --default-signal "$0" run p.sfg --out out)"),
                Exits(128 + signal, "sdfuse: interrupted\n"));
    EXPECT_FALSE(is_running("driver"));
    EXPECT_FALSE(is_running("worker"));
    EXPECT_THAT(files_in("cache"), Each(EndsWith(".lock")));
    EXPECT_THAT(files_in("out"), IsEmpty());
  }
}

TEST_F(Failures, AnInterruptEndsGraphvizAndRemovesItsFolder) {
  add_tool("dot", "echo $$ >driver; kill -TERM $PPID; exec sleep 600");
  EXPECT_THAT(shell(R"(exec "$0" viz p.sfg -o out/p.svg)"), Exits(128 + SIGTERM, "sdfuse: interrupted\n"));
  EXPECT_FALSE(is_running("driver"));
  EXPECT_THAT(files_in("tmp"), IsEmpty());
  EXPECT_THAT(files_in("out"), IsEmpty());
}

TEST_F(Failures, AnIgnoredSignalStaysIgnored) {
  add_tool("cxx", "kill -HUP $PPID; echo went on; exit 3");
  EXPECT_THAT(shell(R"(trap '' HUP; SDFUSE_CXX=cxx "$0" run p.sfg)"), Exits(1, "went on"));
}

#ifndef SDFUSE_UNDER_ASAN  // ASan reports a crash itself.
TEST_F(Failures, ACrashOnABadSubscriptPointsToTheInterpreter) {
  replace_file(folder / "p.sfg", "program p; in at: i64; out b: f64[9]; b[at] = 1");
  add_input("at.npy", Value::integer(std::int64_t{1} << 58));
  EXPECT_THAT(shell(R"(ulimit -c 0; "$0" run p.sfg --in out)").output, testing::HasSubstr("--target interp names one"));
  EXPECT_THAT(shell(R"("$0" run p.sfg --in out --target interp)"), Exits(1, "is outside the shape [9]"));
}
#endif

TEST_F(Failures, AnInputIsFoundWhateverTheCaseOfItsExtension) {
  add_input("a.NPY", Value::real(5));
  EXPECT_THAT(shell(R"("$0" run p.sfg --target interp --in out --out tmp)"), Exits(0, ""));
  EXPECT_EQ(Array::borrow(read_npy(folder / "tmp/a.npy").bytes.data(), Type::F64, {}).get(0), Value::real(6));
}

}  // namespace
}  // namespace sdfuse::core
